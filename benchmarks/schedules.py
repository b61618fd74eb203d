"""Measures a year of shifts, and who is on call in a new rotation and in one that is 50 years old."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from statistics import median
from timeit import repeat
from typing import Any

from apps.schedules.shifts import FOREVER, OverrideFact, ScheduleFact, Version
from benchmarks.kit.timing import ROUNDS, timed
from tests.support.installation import Installation
from tests.support.remote import create

ZONE = "Europe/Berlin"
PEOPLE = 6
OVERRIDES = 50
START = datetime.now(UTC).replace(microsecond=0) + timedelta(days=1)
END = START + timedelta(days=365)


def measure(scale: float) -> Iterator[tuple[str, str]]:
    rounds, ids = max(3, round(ROUNDS * scale)), list(range(1, PEOPLE + 1))
    for label, hours in (("weekly", 168), ("hourly", 1)):
        fact = _fact(_rotations(ids, hours), overrides=True)
        seconds = median(repeat(lambda fact=fact: fact.shifts(START, END), number=1, repeat=rounds))
        yield f"a year of {label} shifts ({len(fact.shifts(START, END)):,})", f"{seconds * 1000:.0f} ms"
    for label, years in (("a new", 0), ("a 50-year-old", 50)):
        fact = _fact(_rotations(ids, 1, years)[:1], overrides=False)
        seconds = median(repeat(lambda fact=fact: fact.on_call(START), number=1000, repeat=rounds))
        yield f"on call, in {label} rotation", f"{seconds * 1000:.1f} µs"
    yield from _over_the_api(rounds)


def _over_the_api(rounds: int) -> Iterator[tuple[str, str]]:
    with Installation() as hub:
        names = [
            create(hub, "members", username=f"p{one}", role="member")["username"] for one in range(PEOPLE)
        ]
        for label, hours in (("weekly", 168), ("hourly", 1)):
            made = create(hub, "schedules", name=label, time_zone=ZONE, rotations=_rotations(names, hours))
            path = f"schedules/{made['id']}"
            for start, end in _override_spans():
                span = {"starts_at": start.isoformat(), "ends_at": end.isoformat()}
                create(hub, f"{path}/overrides", person=names[0], **span)
            year = f"{path}/shifts?from={START:%FT%TZ}&to={END:%FT%TZ}"
            yield (
                f"the {label} ones over the API",
                timed(lambda year=year: hub.api("GET", year), rounds),
            )


def _rotations(people: list[Any], hours: int, years_old: int = 0) -> list[dict[str, Any]]:
    """One around the clock, and over it one for the nights and one for the weekends."""
    first = {"first_handover": f"{START - timedelta(days=2 + 365 * years_old):%F}T09:00"}
    nights = {"days": ["mon", "tue", "wed", "thu", "fri"], "start": "22:00", "end": "06:00"}
    weekends = {"days": ["sat", "sun"], "start": "00:00", "end": "00:00"}
    return [
        {**first, "people": people[number:], "shift_hours": hours, "window": window}
        for number, window in enumerate((None, nights, weekends))
    ]


def _override_spans() -> list[tuple[datetime, datetime]]:
    starts = (START + timedelta(weeks=number) for number in range(OVERRIDES))
    return [(start, start + timedelta(hours=10)) for start in starts]


def _fact(rotations: list[dict[str, Any]], *, overrides: bool) -> ScheduleFact:
    version = Version.read(FOREVER, ZONE, rotations, range(1, PEOPLE + 1))
    spans = _override_spans() if overrides else []
    return ScheduleFact(
        1, "Primary", [version], [OverrideFact(*one, 1, pk) for pk, one in enumerate(spans, 1)]
    )
