"""Times the backtest of a rule that tells five people by email and push, over 90 days of matching events."""

import time
from collections.abc import Iterator
from typing import Any

from benchmarks.kit.inside import call_inside
from benchmarks.kit.memory import PeakMemory
from tests.support.installation import Installation

EVENT = "fleet.vehicle_breakdown"
PLAIN = {"name": "Tried", "event": EVENT, "recipients": {"roles": ["member"]}, "channels": ["email", "push"]}
GATED = PLAIN | {
    "conditions": [{"field": "depot.region", "values": ["north"]}],
    "cooldown_seconds": 600,
    "window": {"start": "07:00", "end": "19:00"},
}
DRIVERS, CUSTOMERS = (
    GATED | {"recipients": {"roles": ["member"], "from_event": [path], "outsiders": True}}
    for path in ("driver", "customer")
)
RULES = {"plain": PLAIN, "all gates": GATED, "500 drivers too": DRIVERS, "a new customer each": CUSTOMERS}


def measure(scale: float) -> Iterator[tuple[str, str]]:
    for events in (round(10_000 * scale), round(100_000 * scale)):
        # A backtest sends nothing, but it plans no email unless a mail server is set.
        with Installation(env={"EMAIL_URL": "smtp://127.0.0.1:1"}) as hub:
            call_inside(hub, "growth.add_members", hub.workspace, 5)
            call_inside(hub, "long_history.fill", hub.workspace, EVENT, events)
            for name, rule in RULES.items():
                yield f"{events:,}, {name}", _timed(hub, rule, events)


def _timed(hub: Installation, rule: dict[str, Any], events: int) -> str:
    with PeakMemory(hub.pids) as peak:
        start = time.perf_counter()
        answer = hub.api("POST", "rules/backtest", {"rule": rule, "days": 90}).json()
        seconds = time.perf_counter() - start
    if answer.get("fired") != events:
        raise RuntimeError(f"Not every event fired, so the time says nothing: {str(answer)[:200]}")
    return f"{seconds:.2f} s, {peak.megabytes:.0f} MB at most"
