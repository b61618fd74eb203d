"""Schedules and overrides put straight into the tables."""

from django.utils import timezone

from apps.schedules.models import Override, Schedule
from apps.workspaces.settings_version import settings_changed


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
