"""Measures the cost of rules for other events, the release of held lines, and how late steps are."""

import asyncio
import time
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise
from operator import itemgetter
from statistics import median

from benchmarks.kit.load import PATIENCE_SECONDS, rate_beside_bare
from benchmarks.kit.wire import webhook
from tests.support.installation import Installation, eventually
from tests.support.remote import closed_window, create, listed, publish, remove_window

RULES = 200
TIMEOUT_SECONDS = 2
STEPS = 5


def measure(scale: float) -> Iterator[tuple[str, str]]:
    with Installation() as hub:
        for number in range(RULES):
            create(hub, "rules", name=f"Rule {number}", event="trip.created", recipients={"roles": ["owner"]})
        ratio = asyncio.run(rate_beside_bare(hub, round(4_000 * scale)))
        yield f"{RULES} rules on other events", f"{ratio:.2f} times the events/s with none"
        late = asyncio.run(_lateness(hub, max(2, min(round(50 * scale), 90))))
        yield f"each of {len(late)} steps arrives", f"{median(late):.2f} s late, {max(late):.2f} s at worst"
        lines = round(10_000 * scale)
        yield f"{lines:,} held lines", f"{asyncio.run(_release_rate(hub, lines)):,.0f} released/s"


async def _lateness(hub: Installation, alerts: int) -> list[float]:
    """How many seconds late each step of an escalation reaches its webhook.

    Its time is its timeout after the ledger got the wave before it. The alerts overlap, and their steps fall
    due at different points between two sweeps.
    """
    async with webhook() as hook, asyncio.timeout(PATIENCE_SECONDS):
        create(hub, "channels", name="on-call", kind="webhook", url=hook.url)
        step = {"timeout_seconds": TIMEOUT_SECONDS, "recipients": {"roles": ["owner"]}}
        escalation = {**step, "then": [step] * (STEPS - 1), "repeat": 1}
        create(hub, "rules", name="Paging", event="trip.failed", channels=["on-call"], escalation=escalation)
        for number in range(alerts):
            await asyncio.sleep(0.137)
            event = {"name": "trip.failed", "title": f"tag-{number}"}
            await asyncio.to_thread(publish, hub, event)
        await asyncio.sleep(2 * STEPS * TIMEOUT_SECONDS)
        delivered = "deliveries?channel=on-call&outcome=delivered&limit=1000"
        while len(lines := await asyncio.to_thread(listed, hub, delivered)) < alerts * (1 + 2 * STEPS):
            await asyncio.sleep(1)
    lines.sort(key=itemgetter("event", "round", "step"))
    return [
        _seconds_between(before["created_at"], line["settled_at"]) - TIMEOUT_SECONDS
        for before, line in pairwise(lines)
        if line["step"]
    ]


def _seconds_between(earlier: str, later: str) -> float:
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()


async def _release_rate(hub: Installation, lines: int) -> float:
    """Lines released a second, from the save that opens the rule's window until none is held.

    Each event has only one line, which makes the cost per line as high as it can be.
    """
    async with webhook() as hook, asyncio.timeout(PATIENCE_SECONDS):
        create(hub, "channels", name="office", kind="webhook", url=hook.url)
        fields = {"event": "trip.cancelled", "channels": ["office"], "window": closed_window()}
        rule = create(hub, "rules", name="Holding", **fields)
        for first in range(0, lines, 500):
            numbers = range(first, min(first + 500, lines))
            publish(hub, [{"name": "trip.cancelled", "title": f"tag-{number}"} for number in numbers])
        start = time.perf_counter()
        await asyncio.to_thread(remove_window, hub, rule)
        await asyncio.to_thread(eventually, lambda: not listed(hub, "deliveries?outcome=held&limit=1"))
        seconds = time.perf_counter() - start
        await hook.wait_for(lines)
    return lines / seconds
