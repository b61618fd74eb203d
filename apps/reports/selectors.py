"""Makes the report of a period. It is about the alerts that opened in it, and the pages that went in it.

A report may cover 100,000 alerts. Neither database can place that many times in a zone's days quickly, and
SQLite has no percentiles. So times are read as plain numbers, with no join, and are counted here.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cache
from math import ceil
from statistics import median
from typing import Any, Self
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db.models import BigIntegerField, Case, Count, Func, Q, QuerySet, Sum, When
from django.utils import timezone

from apps.events.levels import Level
from apps.events.models import Alert, AlertState, Audience, Page, first_uid_at
from apps.reports.period import DAY, Period
from apps.workspaces import access
from apps.workspaces.models import Member, Person

NIGHT_BEGINS, NIGHT_ENDS = time(22), time(7)
MOST_NOISY = 10
# An alert that has expired is stored as resolved too, but by no event and no person.
_WAS_RESOLVED = Q(state=AlertState.RESOLVED) & (Q(end_uid__isnull=False) | Q(resolved_by__isnull=False))


@dataclass(frozen=True, slots=True)
class Day:
    day: date
    # The alerts that opened, by the highest level that each has had.
    levels: dict[str, int]
    pages: int
    night_pages: int

    @property
    def alerts(self) -> int:
        return sum(self.levels.values())


@dataclass(frozen=True, slots=True)
class Durations:
    """How long something took, over the `alerts` to which it has happened."""

    alerts: int
    median: timedelta | None = None
    p90: timedelta | None = None

    @classmethod
    def of(cls, milliseconds: Iterable[int | None]) -> Self:
        known = sorted([one for one in milliseconds if one is not None])
        if not known:
            return cls(0)
        middle, high = median(known), known[ceil(len(known) * 9 / 10) - 1]
        # A clock that was set back can end an alert before it began.
        return cls(len(known), *(timedelta(seconds=max(0, round(one / 1000))) for one in (middle, high)))


@dataclass(frozen=True, slots=True)
class Trouble:
    """What one trouble did in the period. `latest` is its newest alert, which gives it its words."""

    latest: Alert
    firings: int
    alerts: int
    acknowledged: int


@dataclass(frozen=True, slots=True)
class PersonsPages:
    person: Person
    # Whether they are still an active member.
    active: bool
    pages: int
    night_pages: int


@dataclass(frozen=True, slots=True)
class Report:
    period: Period
    # If the period begins before what is retained, the time from which nothing has been pruned.
    complete_since: datetime | None
    days: list[Day]
    unresolved: int
    to_acknowledge: Durations
    to_resolve: Durations
    noisiest: list[Trouble]
    people: list[PersonsPages]

    @property
    def alerts(self) -> int:
        return sum(day.alerts for day in self.days)

    @property
    def expired(self) -> int:
        return self.alerts - self.unresolved - self.to_resolve.alerts

    @property
    def pages(self) -> int:
        return sum(day.pages for day in self.days)

    @property
    def night_pages(self) -> int:
        return sum(day.night_pages for day in self.days)


def report_for(member: Member, period: Period) -> Report:
    if not member.is_admin:
        raise access.admins_only()
    opened = _opened_in(member.workspace_id, period)
    alerts, pages = _AlertTimes(opened, period), _PageCounts(member.workspace_id, period)
    kept_since = timezone.now() - timedelta(days=settings.NOTIFYHUB_RETENTION_DAYS)
    return Report(
        period,
        complete_since=kept_since if period.start < kept_since else None,
        days=[Day(day, alerts.on(number), *pages.on(number)) for number, day in enumerate(period.days)],
        unresolved=alerts.unresolved,
        to_acknowledge=alerts.to_acknowledge,
        to_resolve=alerts.to_resolve,
        noisiest=_noisiest(opened),
        people=pages.by_person(),
    )


# --- Alerts


def _opened_in(workspace_id: int, period: Period) -> QuerySet[Alert]:
    """An alert's id is the uid of its first event, so a span of time is a span of the primary key."""
    ids = Q(pk__gte=first_uid_at(period.start), pk__lt=first_uid_at(period.end))
    # Naming every state and level lets the database reach that span within the workspace's index.
    return Alert.objects.filter(
        ids, workspace=workspace_id, state__in=AlertState.values, level__in=Level.values
    )


class _AlertTimes:
    """When the alerts opened, and how long they took."""

    def __init__(self, alerts: QuerySet[Alert], period: Period) -> None:
        opened_at, midnights = _Milliseconds("opened_at"), _midnights(period)
        acknowledged_at = _Milliseconds("first_acknowledged_at")
        resolved_at = Case(When(_WAS_RESOLVED, then=_Milliseconds("resolved_at")))
        rows = list(alerts.values_list("level", "state", opened_at, acknowledged_at, resolved_at))
        self._opened = Counter((bisect_right(midnights, at), level) for level, _, at, _, _ in rows)
        self.unresolved = len(rows) - [state for _, state, _, _, _ in rows].count(AlertState.RESOLVED.value)
        self.to_acknowledge = Durations.of(taken and taken - at for _, _, at, taken, _ in rows)
        self.to_resolve = Durations.of(ended and ended - at for _, _, at, _, ended in rows)

    def on(self, day_number: int) -> dict[str, int]:
        return {level.label: self._opened[day_number, level] for level in Level}


def _noisiest(alerts: QuerySet[Alert]) -> list[Trouble]:
    """The troubles that fired most often. A personal alert is its person's alone, so it is never listed."""
    personal = Q(audience=Audience.PERSON)
    counts = (
        alerts.exclude(personal)
        .values_list("key")
        .annotate(fired=Sum("firings"), opened=Count("*"), taken=Count("first_acknowledged_at"))
        .order_by("-fired", "-opened", "key")
    )
    numbers = {key: rest for key, *rest in counts[:MOST_NOISY]}
    latest = {one.key: one for one in Alert.objects.filter(~personal, key__in=numbers, is_current=True)}
    return [Trouble(latest[key], *numbers[key]) for key in numbers if key in latest]


# --- Pages


class _PageCounts:
    """The period's pages, by the reader's days and by person. Night is that of the person who was paged."""

    def __init__(self, workspace_id: int, period: Period) -> None:
        pages = Page.objects.filter(workspace=workspace_id, at__gte=period.start, at__lt=period.end)
        rows = list(pages.values_list("person", _Milliseconds("at")))
        self._workspace_id = workspace_id
        self._people = Person.objects.in_bulk({person for person, _ in rows})
        edges_in = cache(lambda zone: _edges_of_nights(period, ZoneInfo(zone)))
        edges, midnights = (
            {pk: edges_in(one.time_zone) for pk, one in self._people.items()},
            _midnights(period),
        )
        at_night = [(person, at) for person, at in rows if bisect_right(edges[person], at) % 2]
        self._by_day = [Counter(bisect_right(midnights, at) for _, at in some) for some in (rows, at_night)]
        self._by_person = [Counter(person for person, _ in some) for some in (rows, at_night)]

    def on(self, day_number: int) -> list[int]:
        """How many pages went, and how many of them at night."""
        return [counts[day_number] for counts in self._by_day]

    def by_person(self) -> list[PersonsPages]:
        """Whoever was paged most comes first."""
        members = Member.objects.filter(workspace=self._workspace_id, active=True)
        active = set(members.values_list("person", flat=True))
        rows = [
            PersonsPages(person, pk in active, *(counts[pk] for counts in self._by_person))
            for pk, person in self._people.items()
        ]
        return sorted(rows, key=lambda one: (-one.pages, -one.night_pages, one.person.username.casefold()))


def _edges_of_nights(period: Period, zone: ZoneInfo) -> Sequence[int]:
    """When each night begins and ends, in order. A time that follows an odd number of these is at night."""
    first, last = period.start.astimezone(zone).date() - DAY, period.end.astimezone(zone).date()
    return [
        _milliseconds(datetime.combine(day, edge, zone))
        for evening in Period(first, last, zone).days
        for day, edge in ((evening, NIGHT_BEGINS), (evening + DAY, NIGHT_ENDS))
    ]


# --- Times as numbers


def _midnights(period: Period) -> Sequence[int]:
    """The starts of all days but the first. A time that follows `n` of these is on day `n`, from 0."""
    return [_milliseconds(period.start_of(day)) for day in period.days[1:]]


def _milliseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


class _Milliseconds(Func):
    """A column's time as `_milliseconds` gives it."""

    template = "(date_part('epoch', %(expressions)s) * 1000)::bigint"
    output_field = BigIntegerField()

    def as_sqlite(self, compiler: Any, connection: Any, **_: Any) -> Any:
        # 1970 began on the Julian day 2440587.5.
        template = "CAST((julianday(%(expressions)s) - 2440587.5) * 86400000 + 0.5 AS INTEGER)"
        return self.as_sql(compiler, connection, template=template)
