"""Compares pages and intake with 1,000,000 stored events and with 100,000. Both have 1,000 unread items."""

import asyncio
from collections.abc import Iterator
from functools import partial
from statistics import median

from benchmarks.kit.inside import call_inside
from benchmarks.kit.load import ROUNDS, events_a_second, intake_of
from benchmarks.kit.stored import store_alerts
from benchmarks.kit.timing import seconds_of
from benchmarks.kit.wire import Webhook, webhook
from tests.support.installation import Installation
from tests.support.remote import add_webhook

UNREAD = 1_000
READS = {
    "the bell": "/api/notifications/attention",
    "the inbox page": "/inbox?workspace=acme",
    "the delivery log": "/api/workspaces/acme/deliveries",
    "  only what failed": "/api/workspaces/acme/deliveries?outcome=failed",
    "  of one channel": "/api/workspaces/acme/deliveries?channel=hook",
    "  its page": "/settings/acme/deliveries",
    "the events page": "/settings/acme/events",
    "the overview page": "/settings/acme/overview",
}


def measure(scale: float) -> Iterator[tuple[str, str]]:
    for label, rounds in asyncio.run(_rounds(scale)).items():
        small, large = (median(seconds) * 1000 for seconds in zip(*rounds, strict=True))
        multiple = median(large / small for small, large in rounds)
        yield label, f"{multiple:.2f} times: {small:,.2f} ms, then {large:,.2f} ms"


async def _rounds(scale: float) -> dict[str, list[list[float]]]:
    """The two are measured alternately, so that other load on the machine affects both alike."""
    async with webhook() as hook:
        with Installation() as small, Installation() as large:
            hubs = {small: round(100_000 * scale), large: round(1_000_000 * scale)}
            for hub, events in hubs.items():
                add_webhook(hub, hook.url, "alerts")
                await asyncio.to_thread(store_alerts, hub, events, unread=UNREAD)
            found = _reads(small, large)
            for per_request, events in ((1, 1_000), (100, 4_000)):
                found[f"an event, at {per_request} a request"] = [
                    [await _seconds_an_event(hub, hook, events, per_request) for hub in hubs]
                    for _ in range(ROUNDS)
                ]
    return found


def _reads(*hubs: Installation) -> dict[str, list[list[float]]]:
    cookies = {hub: {"Cookie": call_inside(hub, "growth.sign_in", hub.email)} for hub in hubs}
    return {
        label: [
            [seconds_of(partial(hub.request, "GET", path, headers=cookies[hub])) for hub in hubs]
            for _ in range(3 * ROUNDS)
        ]
        for label, path in READS.items()
    }


async def _seconds_an_event(hub: Installation, hook: Webhook, events: int, per_request: int) -> float:
    return 1 / await events_a_second(intake_of(hub), hook, events, per_request)
