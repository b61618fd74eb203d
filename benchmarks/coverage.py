"""Times coverage over HTTP, in a workspace with 200 people, 10 schedules and 300 rules for three events.

Every rule has a condition, a window, a schedule and two further steps. Nobody has a device for push, so half
of the rules reach no one, and each of their people has to be looked at.
"""

from collections.abc import Iterator
from functools import partial

from apps.events.windows import DAYS
from benchmarks.kit.timing import timed
from tests.support.installation import Installation
from tests.support.remote import create

PEOPLE, RULES, TEAMS = 200, 300, 10
EVENTS = ("fleet.vehicle_breakdown", "trip.failed", "stop.failed")


def measure(scale: float) -> Iterator[tuple[str, str]]:
    with Installation() as hub:
        _add_people(hub, max(TEAMS, round(PEOPLE * scale)))
        for number in range(rules := max(1, round(RULES * scale))):
            _add_rule(hub, number)
        ask = partial(hub.api, "GET", "rules/coverage")
        yield f"{rules} rules", f"{timed(ask)} for {len(ask().json()['gaps']):,} gaps"


def _add_people(hub: Installation, count: int) -> None:
    """Each team has a schedule with a new person every weekday."""
    names = [f"person{number}" for number in range(count)]
    for number, name in enumerate(names):
        create(hub, "members", username=name, role="member", teams=[f"team{number % TEAMS}"])
    window = {"days": DAYS[:5], "start": "00:00", "end": "00:00"}
    for team in range(TEAMS):
        rotation = {"people": names[team::TEAMS], "first_handover": "2020-01-06T09:00", "shift_hours": 24}
        create(
            hub, "schedules", name=f"team{team}", time_zone="UTC", rotations=[rotation | {"window": window}]
        )


def _add_rule(hub: Installation, number: int) -> None:
    team = f"team{number % TEAMS}"
    step = {"timeout_seconds": 300, "recipients": {"teams": [team]}}
    create(
        hub,
        "rules",
        name=f"Rule {number}",
        event=EVENTS[number % len(EVENTS)],
        conditions=[{"field": "depot", "values": [str(number)]}],
        recipients={"schedules": [team]},
        channels=["push"] if number % 2 else [],
        window={"start": f"{number % 12:02}:00", "end": "22:00", "time_zone": "Europe/Berlin"},
        escalation={**step, "then": [step]},
    )
