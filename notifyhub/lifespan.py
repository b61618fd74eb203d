"""A web process's start and end."""

import asyncio
from typing import Any

from apps.monitoring.tally import saver


async def lifespan(scope: Any, receive: Any, send: Any) -> None:
    await receive()
    await send({"type": "lifespan.startup.complete"})
    await receive()
    # One of several web processes ends by its signal, and so runs no exit handler.
    await asyncio.to_thread(saver.finish)
    await send({"type": "lifespan.shutdown.complete"})
