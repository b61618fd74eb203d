"""Measures the cost of rules for other events, the release of held lines, and how late escalations are."""

import asyncio
import time
from collections.abc import Iterator
from statistics import median

from benchmarks.kit.load import PATIENCE_SECONDS, rate_beside_bare
from benchmarks.kit.wire import webhook
from tests.support.installation import Installation, eventually
from tests.support.remote import closed_window, create, listed, publish, remove_window

RULES = 200
TIMEOUT_SECONDS = 1


def measure(scale: float) -> Iterator[tuple[str, str]]:
    with Installation() as hub:
        for number in range(RULES):
            create(hub, "rules", name=f"Rule {number}", event="trip.created", recipients={"roles": ["owner"]})
        ratio = asyncio.run(rate_beside_bare(hub, round(4_000 * scale)))
        yield f"{RULES} rules on other events", f"{ratio:.2f} times the events/s with none"
        late = asyncio.run(_lateness(hub, max(2, round(20 * scale))))
        yield "an escalation arrives", f"{median(late):.2f} s late, {max(late):.2f} s at worst"
        lines = round(10_000 * scale)
        yield f"{lines:,} held lines", f"{asyncio.run(_release_rate(hub, lines)):,.0f} released/s"


async def _lateness(hub: Installation, events: int) -> list[float]:
    """How many seconds late each escalation reaches its webhook.

    The time is taken from before the POST, less the rule's time-out, so it is a little too high.
    """
    late = []
    async with webhook() as hook, asyncio.timeout(PATIENCE_SECONDS):
        create(hub, "channels", name="on-call", kind="webhook", url=hook.url)
        owner = {"roles": ["owner"]}
        escalation = {"timeout_seconds": TIMEOUT_SECONDS, "recipients": owner, "channels": ["on-call"]}
        create(hub, "rules", name="Escalating", event="trip.failed", recipients=owner, escalation=escalation)
        for number in range(events):
            # Each falls due at another point between two sweeps.
            await asyncio.sleep(number / events)
            start = time.perf_counter()
            publish(hub, {"name": "trip.failed", "title": f"tag-{number}"})
            await hook.wait_for(number + 1)
            late.append(time.perf_counter() - start - TIMEOUT_SECONDS)
    return late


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
