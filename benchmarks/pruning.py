"""Times events from POST to webhook at 20 a second, before and while a million old rows are pruned."""

import asyncio
import time
from collections.abc import Iterator
from statistics import quantiles

from benchmarks.kit.inside import call_inside
from benchmarks.kit.load import delays, intake_of
from benchmarks.kit.stored import STORED_SOURCE, store_alerts
from benchmarks.kit.wire import webhook
from tests.support.installation import Installation
from tests.support.remote import add_webhook, listed

PER_SECOND = 20


def measure(scale: float) -> Iterator[tuple[str, str]]:
    before, during, seconds = asyncio.run(_delays(round(250_000 * scale)))
    yield "before", _summed_up(before)
    yield "while pruning", _summed_up(during)
    yield "pruning took", f"{seconds:.0f} s"


async def _delays(events: int) -> tuple[list[float], list[float], float]:
    async with webhook() as hook:
        with Installation() as hub:
            add_webhook(hub, hook.url, "alerts")
            await asyncio.to_thread(store_alerts, hub, events, days_ago=91)
            before = await delays(intake_of(hub), hook, 30 * PER_SECOND, PER_SECOND)
            call_inside(hub, "growth.prune_now")
            start, during = time.perf_counter(), []
            # The event that the others were copied from is new, so it is not pruned.
            while len(listed(hub, f"events?source={STORED_SOURCE}&limit=2")) > 1:
                during += await delays(intake_of(hub), hook, 5 * PER_SECOND, PER_SECOND)
            return before, during, time.perf_counter() - start


def _summed_up(seconds: list[float]) -> str:
    percentiles = quantiles(seconds, n=100, method="inclusive")
    p50, p99, worst = (1000 * one for one in (percentiles[49], percentiles[98], max(seconds)))
    return f"p50 {p50:.0f} ms, p99 {p99:.0f} ms, at worst {worst:.0f} ms"
