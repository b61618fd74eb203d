"""Gives an installation three months of alerts that paged people, by writing straight to its database.

It leaves PostgreSQL without statistics and without a vacuum, which is the harder case for a report.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from random import Random
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from apps.alerts.models import Activity
from apps.base import bulk
from apps.delivery.models import Line
from apps.events.levels import Level
from apps.events.models import Alert, Event, Page, uids_from
from apps.workspaces.models import Person
from benchmarks.kit.growth import BATCH, changed

SPAN = timedelta(days=88)
ZONES = ("Europe/Berlin", "America/Los_Angeles", "Asia/Kolkata", "Australia/Lord_Howe")


def copy_handled_alert(times: int) -> str:
    """Store copies of the one alert, which has a firing and a resolve. Returns what the tables then hold."""
    for number, pk in enumerate(Person.objects.values_list("pk", flat=True)):
        Person.objects.filter(pk=pk).update(time_zone=ZONES[number % len(ZONES)])
    story, start = _Story(), timezone.now() - SPAN
    for first in range(0, times, BATCH):
        tables = defaultdict(list)
        for number in range(first, min(times, first + BATCH)):
            for row in story.again(start + SPAN * number / times):
                tables[type(row)].append(row)
        with transaction.atomic():
            bulk.insert(*tables.values())
    # As in a real history, the newest alert of each trouble is its current one.
    for ids in bulk.slices(list(story.newest.values())):
        Alert.objects.filter(pk__in=ids).update(is_current=True)
    models = (Alert, Event, Line, Activity, Page)
    return ", ".join(f"{one.objects.count():,} {one._meta.verbose_name_plural}" for one in models)


class _Story:
    def __init__(self) -> None:
        self.alert, self.activity, self.pages = (
            Alert.objects.get(),
            Activity.objects.get(),
            list(Page.objects.all()),
        )
        self.events = [(event, list(event.lines.all())) for event in self.alert.events.order_by("uid")]
        self.people = list(Person.objects.values_list("pk", flat=True))
        self.newest: dict[UUID, UUID] = {}
        self.random = Random(1)

    def again(self, at: datetime) -> Iterator[Any]:
        """The rows of the same story at another time, with other people and at another pace."""
        taken_at = at + timedelta(seconds=self.random.expovariate(1 / 300))
        ended_at = taken_at + timedelta(seconds=self.random.expovariate(1 / 3600))
        first, last = next(uids_from(at)), next(uids_from(ended_at))
        # Half of the alerts are of 200 troubles that keep coming back, and the others come once.
        key = UUID(
            int=self.random.randrange(200) if self.random.random() < 0.5 else self.random.getrandbits(128)
        )
        self.newest[key] = first
        yield changed(
            self.alert,
            id=first,
            latest_uid=first,
            end_uid=last,
            key=key,
            is_current=False,
            opened_at=at,
            last_seen_at=ended_at,
            resolved_at=ended_at,
            acknowledged_at=taken_at,
            first_acknowledged_at=taken_at,
            level=self.random.choice(Level.values),
        )
        for (event, lines), uid, when in zip(self.events, (first, last), (at, ended_at), strict=True):
            yield changed(event, uid=uid, alert_id=first, identity=None, time=when, created_at=when)
            yield from (changed(line, event_id=uid, created_at=when, settled_at=when) for line in lines)
        yield changed(self.activity, alert_id=first, at=taken_at)
        for page in self.pages:
            yield changed(page, alert_id=first, person_id=self.random.choice(self.people), at=at)
