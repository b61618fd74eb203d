"""Makes an installation large by writing straight to its database. Call these through `call_inside`."""

from copy import copy
from datetime import datetime, timedelta
from typing import Any, TypeVar
from uuid import uuid4

from django.conf import settings
from django.db import connection, transaction
from django.test import Client
from django.utils import timezone

from apps.base import bulk, sql
from apps.catalog.models import Preference
from apps.delivery.models.device import Device, digest
from apps.events.models import Event, uids_from
from apps.worker.models import Job
from apps.workspaces.models import Member, Person, Workspace
from apps.workspaces.settings_version import settings_changed

Row = TypeVar("Row")

BATCH = 5_000
SPAN = timedelta(days=80)


def repeat_latest_event(times: int, unread: int, days_ago: int = 0) -> None:
    """Store copies of the latest event with its items and lines, spread over 80 days that end `days_ago`.

    The items of the last `unread` copies are unread.
    """
    event = Event.objects.latest("uid")
    items, lines = list(event.items.all()), list(event.lines.all())
    start = timezone.now() - timedelta(days=days_ago) - SPAN
    for first in range(0, times, BATCH):
        numbers = range(first, min(times, first + BATCH))
        events = {one: _again(event, start + SPAN * one / times) for one in numbers}
        with transaction.atomic():
            bulk.insert(list(events.values()))
            bulk.insert([_of(new, line) for new in events.values() for line in lines])
            bulk.insert(
                [
                    _of(new, item, unread=one >= times - unread)
                    for one, new in events.items()
                    for item in items
                ]
            )
    tidy_up()


def add_members(slug: str, number: int) -> None:
    workspace = Workspace.objects.get(slug=slug)
    people = [Person(username=f"member{one}", email=f"member{one}@example.com") for one in range(number)]
    members = [Member(workspace=workspace, person=one, role="member") for one in people]
    Person.objects.bulk_create(people)
    Member.objects.bulk_create(members)
    settings_changed(workspace)


def subscribe_members(slug: str, name: str, channel: str) -> None:
    """Turn a personal channel on, for the type of the event `name`, for everyone who is a plain member."""
    workspace = Workspace.objects.get(slug=slug)
    type_, members = workspace.catalog.get(name=name).type, workspace.members.filter(role="member")
    Preference.objects.bulk_create(
        Preference(member=member, type=type_, channel=channel, enabled=True) for member in members
    )
    settings_changed(workspace)


def add_devices(slug: str, url: str, keys: dict[str, str]) -> None:
    """Give each plain member a device, with an endpoint of its own under `url`."""
    workspace = Workspace.objects.get(slug=slug)
    people = workspace.members.filter(role="member").values_list("person", flat=True)
    Device.objects.bulk_create(
        Device(
            person_id=pk, name="Phone", endpoint=f"{url}{pk}", endpoint_digest=digest(f"{url}{pk}"), keys=keys
        )
        for pk in people
    )
    settings_changed(workspace)
    tidy_up()


def sign_in(username: str) -> str:
    """Sign the person in, and return the value for a Cookie header."""
    client = Client()
    client.force_login(Person.objects.get(username=username), settings.AUTHENTICATION_BACKENDS[-1])
    return f"{settings.SESSION_COOKIE_NAME}={client.session.session_key}"


def prune_now() -> None:
    Job.objects.filter(name="prune").update(due_at=timezone.now())


def tidy_up() -> None:
    """Vacuum and analyse. Autovacuum would have done so if this many rows had come over time."""
    if connection.vendor == "postgresql":
        sql.run("VACUUM ANALYZE")


def _again(event: Event, at: datetime) -> Event:
    keys = {"uid": next(uids_from(at)), "identity": uuid4(), "alert_id": None}
    return changed(event, **keys, time=at, created_at=at)


def _of(event: Event, row: Row, **values: Any) -> Row:
    return changed(row, event_id=event.uid, created_at=event.created_at, **values)


def changed(row: Row, **values: Any) -> Row:
    """A copy of the row with other values."""
    twin = copy(row)
    vars(twin).update(values)
    return twin
