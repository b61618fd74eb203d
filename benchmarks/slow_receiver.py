"""Measures the rate into a receiver that takes 100 ms, and how much a dead channel slows a healthy one."""

import asyncio
from collections.abc import Iterator
from statistics import median

from benchmarks.kit.load import ROUNDS, UNLISTED, events_a_second, intake_of
from benchmarks.kit.wire import webhook
from tests.support.installation import Installation
from tests.support.receivers import free_port
from tests.support.remote import add_webhook, listed, publish

NEVER_SECONDS = 3600


def measure(scale: float) -> Iterator[tuple[str, str]]:
    yield "a receiver that takes 100 ms", f"{asyncio.run(_slow_rate(round(20_000 * scale))):,.0f} events/s"
    waiting, events = round(100_000 * scale), round(10_000 * scale)
    for label, hangs in (("hangs", True), ("refuses connections", False)):
        share = asyncio.run(_share_beside_dead(waiting, events, hangs=hangs))
        yield f"beside one that {label}", f"{share:.2f} of its rate alone, with {waiting:,} lines waiting"


async def _slow_rate(events: int) -> float:
    async with webhook(0.1) as hook:
        with Installation() as hub:
            add_webhook(hub, hook.url, "alerts")
            return await events_a_second(intake_of(hub), hook, events, 100)


async def _share_beside_dead(waiting: int, events: int, *, hangs: bool) -> float:
    """A healthy channel's rate beside a dead one, divided by its rate in an installation without one.

    The installation with the dead channel is paused while the other is measured, so that its retries do not
    slow that one too.
    """
    async with webhook() as healthy, webhook(NEVER_SECONDS) as hanging:
        with Installation() as burdened, Installation() as alone:
            dead_url = hanging.url if hangs else f"http://127.0.0.1:{free_port()}/"
            add_webhook(burdened, dead_url, "other", name="dead")
            for hub in (burdened, alone):
                add_webhook(hub, healthy.url, "alerts")
                await asyncio.to_thread(_fill, hub, waiting)
            shares = []
            for _ in range(ROUNDS):
                beside = await events_a_second(intake_of(burdened), healthy, events, 100)
                with burdened.paused():
                    shares.append(beside / await events_a_second(intake_of(alone), healthy, events, 100))
            assert listed(burdened, "deliveries?channel=dead&outcome=sending&limit=1")
    return median(shares)


def _fill(hub: Installation, events: int) -> None:
    for first in range(0, events, 1000):
        publish(hub, [{"name": UNLISTED}] * min(1000, events - first))
