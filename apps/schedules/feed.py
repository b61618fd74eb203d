"""Each person's shifts as an iCalendar feed, and the secret address at which their calendar fetches it."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from django.core import signing
from django.db import transaction
from django.urls import reverse

from apps.base.errors import NotFound
from apps.base.links import absolute
from apps.schedules.models import Schedule
from apps.schedules.selectors import OwnShift, shifts_of
from apps.schedules.shifts import YEAR
from apps.workspaces import audit, people
from apps.workspaces.models import Person

PAST = timedelta(days=31)
# For each schedule. Only shifts of a few hours reach these.
MOST_PAST, MOST_COMING = 100, 500
# An event's UID is made from its start, so that must not move with the time of the fetch. A shift this long
# may have begun before any span that is looked at, and is given as one event for each month.
_LONG = timedelta(days=62)
_REFRESH = timedelta(hours=1)


def address_of(person: Person) -> str:
    """It is signed and not stored, so everyone has one from the start."""
    return absolute(reverse("oncall-feed", args=[_signer().sign(f"{person.pk}-{person.feed_version}")]))


def find_reader(token: str) -> Person:
    try:
        person_id, version = _signer().unsign(token).split("-")
        return Person.objects.get(pk=person_id, feed_version=int(version))
    except (signing.BadSignature, Person.DoesNotExist):
        raise NotFound("This address has been replaced. The On call page has the new one.") from None


@transaction.atomic
def replace_address(person: Person) -> None:
    people.lock(person)
    person.feed_version += 1
    person.save(update_fields=["feed_version"])
    audit.record_for_account(person, person, "account.replace_feed")


def _signer() -> signing.Signer:
    return signing.Signer(salt="oncall-feed", sep=".")


def calendar_of(person: Person, now: datetime) -> bytes:
    # Imported here, so that a process that serves no feed does not spend memory on it.
    from icalendar import Calendar, Event, vDuration

    calendar = Calendar()
    calendar.add("prodid", "-//notifyhub//On call//EN")
    calendar.add("version", "2.0")
    calendar.add("x-wr-calname", "On call")
    calendar.add("refresh-interval", vDuration(_REFRESH), parameters={"VALUE": "DURATION"})
    for shift in _listed_shifts(person, now):
        event = Event()
        for name, value in _properties(person, shift, now).items():
            event.add(name, value)
        calendar.add_component(event)
    return bytes(calendar.to_ical())


def _properties(person: Person, shift: OwnShift, now: datetime) -> dict[str, Any]:
    schedule, workspace = shift.schedule, shift.schedule.workspace
    identity = absolute(f"/{schedule.pk}/{person.pk}/{shift.starts_at.timestamp()}")
    return {
        "uid": str(uuid5(NAMESPACE_URL, identity)),
        "dtstamp": now,
        "dtstart": shift.starts_at.astimezone(UTC),
        "dtend": shift.ends_at.astimezone(UTC),
        # icalendar would write the \N of a name such as "Ops\Nights" as a line break. A word joiner, which
        # has no width, keeps the two characters apart.
        "summary": f"On call: {schedule.name} ({workspace.name})".replace("\\N", "\\\u2060N"),
        "url": absolute(reverse("oncall", query={"workspace": workspace.slug, "schedule": schedule.pk})),
        # Being on call does not make someone busy for meetings.
        "transp": "TRANSPARENT",
    }


def _listed_shifts(person: Person, now: datetime) -> Iterator[OwnShift]:
    start, end = now - PAST, now + YEAR
    by_schedule: dict[Schedule, list[OwnShift]] = defaultdict(list)
    for shift in shifts_of(person, start - _LONG, end + _LONG):
        parts = _months_of(shift) if shift.ends_at - shift.starts_at >= _LONG else [shift]
        by_schedule[shift.schedule] += [one for one in parts if start < one.ends_at and one.starts_at < end]
    for shifts in by_schedule.values():
        over = sum(one.ends_at <= now for one in shifts)
        yield from shifts[max(over - MOST_PAST, 0) : over + MOST_COMING]


def _months_of(shift: OwnShift) -> Iterator[OwnShift]:
    start = shift.starts_at.astimezone(UTC)
    while start < shift.ends_at:
        next_month = datetime(start.year + start.month // 12, start.month % 12 + 1, 1, tzinfo=UTC)
        yield shift._replace(starts_at=start, ends_at=min(next_month, shift.ends_at))
        start = next_month
