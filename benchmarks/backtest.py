"""Times the backtest of a rule that tells five people by email and push, over 90 days of matching events."""

import time
from collections.abc import Iterator
from typing import Any

from benchmarks.kit.inside import call_inside
from benchmarks.kit.memory import PeakMemory
from tests.support.installation import Installation
from tests.support.remote import create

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
# At night the schedule has nobody, so the escalation goes at once.
ON_CALL = PLAIN | {
    "recipients": {"schedules": ["Days"]},
    "escalation": {"timeout_seconds": 60, "recipients": PLAIN["recipients"]},
}
DAYS = {
    "people": [f"member{number}" for number in range(5)],
    "first_handover": "2020-01-06T07:00",
    "shift_hours": 6,
    "window": GATED["window"],
}
RULES = {
    "plain": PLAIN,
    "all gates": GATED,
    "500 drivers too": DRIVERS,
    "a new customer each": CUSTOMERS,
    "whoever is on call": ON_CALL,
}


def measure(scale: float) -> Iterator[tuple[str, str]]:
    for events in (round(10_000 * scale), round(100_000 * scale)):
        # A backtest sends nothing, but it plans no email unless a mail server is set.
        with Installation(env={"EMAIL_URL": "smtp://127.0.0.1:1"}) as hub:
            call_inside(hub, "growth.add_members", hub.workspace, 5)
            call_inside(hub, "long_history.fill", hub.workspace, EVENT, events)
            create(hub, "schedules", name="Days", time_zone="UTC", rotations=[DAYS])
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
