"""Measures the time from an event's POST until a local webhook has it, at 20 events a second."""

import asyncio
from collections.abc import Iterator
from statistics import quantiles

from benchmarks.kit.load import delays, intake_of
from benchmarks.kit.wire import webhook
from tests.support.installation import Installation
from tests.support.remote import add_webhook

PER_SECOND = 20


def measure(scale: float) -> Iterator[tuple[str, str]]:
    percentiles = quantiles(asyncio.run(_delays(max(2, round(1_000 * scale)))), n=100, method="inclusive")
    for percent in (50, 99):
        yield f"p{percent}", f"{percentiles[percent - 1] * 1000:.1f} ms"


async def _delays(events: int) -> list[float]:
    async with webhook() as hook:
        with Installation() as hub:
            add_webhook(hub, hook.url, "alerts")
            return await delays(intake_of(hub), hook, events, PER_SECOND)
