"""`/live`: the inbox's stream, joined to the server that runs it."""

import signal
from dataclasses import asdict
from typing import Any

from a2wsgi.asgi_typing import Receive, Send

from apps.base.errors import Refusal
from apps.inbox.live import stream
from apps.inbox.live.switchboard import Switchboard
from notifyhub.gateway import answer


def _server_is_stopping() -> bool:
    """uvicorn tells an application only after its requests end, so ask the server that handles SIGTERM."""
    server = getattr(signal.getsignal(signal.SIGTERM), "__self__", None)
    return getattr(server, "should_exit", False)


_switchboard = Switchboard(_server_is_stopping)


async def live(scope: Any, receive: Receive, send: Send) -> None:
    try:
        await stream.serve(_switchboard, scope, receive, send)
    except Refusal as refusal:
        await answer(send, refusal.status, {"errors": [asdict(refusal.problem)]})
