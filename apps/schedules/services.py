"""What an admin does with a schedule: make it, change it or delete it."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django.db import transaction
from django.dispatch import Signal

from apps.base.errors import Conflict, NotFound
from apps.schedules import watches
from apps.schedules.definitions import definition_of, draft_schedule
from apps.schedules.history import keep_version
from apps.schedules.models import Schedule
from apps.schedules.policy import present_in
from apps.workspaces import access, audit
from apps.workspaces.access import Actor
from apps.workspaces.models import Workspace
from apps.workspaces.settings_version import settings_changed

# Sent with `schedule` and `actor` just before the schedule is deleted, in the same transaction.
deleting = Signal()

_PARTS = ("name", "time_zone", "rotations")


@transaction.atomic
def create_schedule(actor: Actor, workspace: Workspace, definition: Mapping[str, Any]) -> Schedule:
    access.lock(workspace)
    access.require_admin(actor, workspace)
    schedule = draft_schedule(workspace, definition)
    _require_own_name(schedule)
    schedule.save()
    watches.look_again([schedule])
    changes = audit.difference({}, definition_of(schedule))
    audit.record(actor, workspace, "schedule.create", schedule.name, changes)
    settings_changed(workspace)
    return schedule


@transaction.atomic
def update_schedule(actor: Actor, schedule: Schedule, changes: Mapping[str, Any]) -> Schedule:
    """Each part in `changes`, such as the rotations, is replaced as a whole. It counts from now on."""
    now, workspace = lock_and_reload(schedule), schedule.workspace
    access.require_admin(actor, workspace)
    revised = draft_schedule(workspace, changes, schedule)
    _require_own_name(revised)
    difference = audit.difference(definition_of(schedule), definition_of(revised))
    if difference.keys() - {"name"}:
        keep_version(schedule, present_in(workspace.pk), now)
    if difference:
        revised.save()
        audit.record(actor, workspace, "schedule.update", schedule.name, difference)
        settings_changed(workspace)
    schedule.refresh_from_db(fields=_PARTS)
    return schedule


@transaction.atomic
def delete_schedule(actor: Actor, schedule: Schedule) -> None:
    """Its overrides and its history go with it. If rules page it, the admins are told which."""
    lock_and_reload(schedule)
    access.require_admin(actor, schedule.workspace)
    deleting.send(Schedule, schedule=schedule, actor=actor)
    audit.record(actor, schedule.workspace, "schedule.delete", schedule.name)
    schedule.delete()
    settings_changed(schedule.workspace)


def lock_and_reload(schedule: Schedule) -> datetime:
    """Begin a change of the schedule or of its overrides. Returns the time from which the change counts."""
    access.lock(schedule.workspace)
    try:
        schedule.refresh_from_db(fields=_PARTS)
    except Schedule.DoesNotExist:
        raise NotFound("This schedule has just been deleted. Make a new one.") from None
    return watches.look_again([schedule])


def _require_own_name(schedule: Schedule) -> None:
    others = schedule.workspace.schedules.exclude(pk=schedule.pk).values_list("name", flat=True)
    if schedule.name.lower() in map(str.lower, others):
        raise Conflict("A schedule has this name already. Choose another.", attr="name")
