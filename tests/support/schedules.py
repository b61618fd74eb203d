"""Schedules and overrides put straight into the tables, and ways to ask the API about them."""

from django.utils import timezone

from apps.schedules.models import Override, Schedule
from apps.workspaces.settings_version import settings_changed
from tests.support.people import API


def rotation(*persons, first_handover="2020-01-06T09:00", shift_hours=168, window=None):
    """By default it hands over on Mondays at 09:00."""
    people = [person.pk for person in persons]
    return {"people": people, "first_handover": first_handover, "shift_hours": shift_hours, "window": window}


def add_schedule(workspace, *rotations, name="Primary", time_zone="UTC"):
    schedule = Schedule.objects.create(
        workspace=workspace, name=name, time_zone=time_zone, rotations=list(rotations)
    )
    settings_changed(workspace)
    return schedule


def add_override(schedule, person, starts_at, ends_at):
    override = Override.objects.create(
        schedule=schedule, person=person, starts_at=starts_at, ends_at=ends_at, created_at=timezone.now()
    )
    settings_changed(schedule.workspace)
    return override


def on_call(*schedules):
    """A step's recipients, as a rule stores them."""
    return {"schedules": [schedule.pk for schedule in schedules]}


def daily(*usernames, **more):
    """A rotation as the API takes it, whose first shift began on the day before the tests' Tuesday."""
    return {"people": list(usernames), "first_handover": "2027-01-11T09:00", "shift_hours": 24, **more}


def january(day, hour=9, minute=0):
    return f"2027-01-{day:02}T{hour:02}:{minute:02}:00Z"


def path_of(schedule, *parts):
    return "/".join([API, "schedules", str(schedule.pk), *map(str, parts)])


def shifts_between(client, schedule, start, end):
    """As the API lists them, each like "mara 12T09:00 13T09:00"."""
    shifts = client.get(path_of(schedule, "shifts"), {"from": start, "to": end}).json()["shifts"]
    return [f"{one['person']} {one['starts_at'][8:16]} {one['ends_at'][8:16]}" for one in shifts]
