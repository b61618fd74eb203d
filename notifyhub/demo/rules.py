"""The dispatch manager's rules."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from apps.events.windows import DAYS
from apps.rules.models import Unsubscribed
from apps.rules.services import create_rule
from notifyhub.demo.staff import TIME_ZONE
from notifyhub.demo.stage import Stage

CUSTOMER = "goods-in@bakery.example"
DISPATCHERS, ON_CALL = {"teams": ["dispatcher"]}, {"teams": ["on-call"]}


def write(stage: Stage) -> None:
    # So that an installation with an SMTP server never mails the made-up customer.
    Unsubscribed.objects.create(workspace=stage.workspace, address=CUSTOMER)
    for definition in (*_breakdowns(), *_shifts(), *_others(stage)):
        create_rule(stage.people["priya"], stage.workspace, definition)


def _breakdowns() -> Iterator[dict[str, Any]]:
    yield {
        "name": "Breakdowns in the north",
        "event": "fleet.vehicle_breakdown",
        "conditions": [{"field": "depot.region", "values": ["north"]}],
        "recipients": DISPATCHERS,
        "channels": ["push", "email"],
        "escalation": {"timeout_seconds": 600, "recipients": ON_CALL},
    }
    yield {
        "name": "Every breakdown, for the record",
        "event": "fleet.vehicle_breakdown",
        "channels": ["#dispatch", "Customer portal"],
    }


def _shifts() -> Iterator[dict[str, Any]]:
    for shift, team, start, end in (
        ("day", DISPATCHERS, "07:00", "19:00"),
        ("night", ON_CALL, "19:00", "07:00"),
    ):
        yield {
            "name": f"Failed trips, {shift} shift",
            "event": "trip.failed",
            "recipients": team,
            "channels": ["push"],
            "window": {"start": start, "end": end, "time_zone": TIME_ZONE, "outside": "skip"},
        }


def _others(stage: Stage) -> Iterator[dict[str, Any]]:
    yield {
        "name": "Silent trackers",
        "event": "fleet.signal_loss",
        "recipients": DISPATCHERS,
        "cooldown_seconds": 1800,
    }
    yield {
        "name": "Warn the customer of a missed slot",
        "event": "delivery.window_violation",
        "recipients": {**DISPATCHERS, "from_event": ["customer.email"], "outsiders": True},
        "channels": ["email"],
    }
    # The review is always a few days off, so that the demo has something held whenever it is made.
    day = DAYS[(stage.now + timedelta(days=3)).weekday()]
    yield {
        "name": "Failed stops for the weekly review",
        "event": "stop.failed",
        "recipients": {"people": [stage.people[name].username for name in ("maya", "priya")]},
        "window": {"days": [day], "start": "09:00", "end": "10:00", "time_zone": TIME_ZONE},
    }
