"""Events a second, from the first POST until a local webhook has seen them all, and peak memory."""

import asyncio
from collections.abc import Iterator

from benchmarks.kit.load import events_a_second, webhook
from benchmarks.kit.memory import PeakMemory
from tests.support.installation import Installation
from tests.support.remote import add_webhook


def measure(scale: float) -> Iterator[tuple[str, str]]:
    for per_request, events in ((1, 3_000), (100, 20_000)):
        with Installation() as hub, PeakMemory(hub.pids) as memory:
            rate = asyncio.run(_rate(hub, round(events * scale), per_request))
        yield f"{per_request} a request", f"{rate:,.0f} events/s in {memory.megabytes:.0f} MB"


async def _rate(hub: Installation, events: int, per_request: int) -> float:
    async with webhook() as hook:
        add_webhook(hub, hook.url, "other")
        return await events_a_second(hub, hook, events, per_request)
