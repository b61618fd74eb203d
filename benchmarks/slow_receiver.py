"""A healthy webhook's rate while a second one, which gets the same events, answers at once or in 10 s."""

import asyncio
from collections.abc import Iterator

from benchmarks.kit.load import events_a_second, webhook
from tests.support.installation import Installation
from tests.support.remote import add_webhook


def measure(scale: float) -> Iterator[tuple[str, str]]:
    events = round(10_000 * scale)
    beside_quick = asyncio.run(_rate_beside(0, events))
    yield "beside a quick receiver", f"{beside_quick:,.0f} events/s"
    beside_slow = asyncio.run(_rate_beside(10, events))
    yield "beside one that takes 10 s", f"{beside_slow:,.0f} events/s"
    yield "ratio", f"{beside_slow / beside_quick:.2f}"


async def _rate_beside(delay: float, events: int) -> float:
    async with webhook() as healthy, webhook(delay) as neighbour:
        with Installation() as hub:
            add_webhook(hub, neighbour.url, "other", name="neighbour", timeout_seconds=20)
            add_webhook(hub, healthy.url, "other", name="healthy")
            return await events_a_second(hub, healthy, events, per_request=100)
