"""Measures events a second into a local webhook, compared with a real Alertmanager, and peak memory."""

import asyncio
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.kit.load import CONNECTIONS, Intake, events_a_second, intake_of
from benchmarks.kit.memory import PeakMemory
from benchmarks.kit.wire import post, request, webhook
from tests.support.alertmanager import find_alertmanager, running_alertmanager
from tests.support.installation import Installation
from tests.support.remote import add_webhook

ROUNDS = 3
EVENTS = {1: 5_000, 100: 20_000}


def measure(scale: float) -> Iterator[tuple[str, str]]:
    for per_request, events in EVENTS.items():
        rounds = [asyncio.run(_round(round(events * scale), per_request)) for _ in range(ROUNDS)]
        own, peer, megabytes = (median(figures) for figures in zip(*rounds, strict=True))
        share = median(one / other for one, other, _ in rounds)
        yield f"{per_request} a request", f"{own:,.0f} events/s, {share:.2f} of Alertmanager's {peer:,.0f}"
        yield "  memory", f"{megabytes:.0f} MB"
    yield "the load generator alone", f"{asyncio.run(_generator_rate(round(50_000 * scale))):,.0f} requests/s"


async def _round(events: int, per_request: int) -> tuple[float, float, float]:
    """Measure a new notifyhub and a new Alertmanager back to back, so that other load affects both alike."""
    async with webhook() as hook:
        with Installation() as hub, PeakMemory(hub.pids) as memory:
            add_webhook(hub, hook.url, "alerts")
            own = await events_a_second(intake_of(hub), hook, events, per_request)
        with (
            TemporaryDirectory() as folder,
            running_alertmanager(find_alertmanager(), Path(folder), hook.url, "key") as peer,
        ):
            intake = Intake(peer.port, "/api/v2/alerts", {}, _alert)
            return own, await events_a_second(intake, hook, events, per_request), memory.megabytes


def _alert(tag: str) -> dict[str, Any]:
    return {
        "labels": {"alertname": "DiskFull", "instance": tag},
        "annotations": {"summary": "The disk is full"},
    }


async def _generator_rate(requests: int) -> float:
    """The rate of the sender straight into the webhook.

    No server in between could take more requests a second.
    """
    async with webhook() as hook:
        ready = iter([request("/", [_alert(f"tag-{number}")], {}) for number in range(requests)])
        start = time.perf_counter()
        await asyncio.gather(*(post(hook.port, ready) for _ in range(CONNECTIONS)))
        return requests / (time.perf_counter() - start)
