"""A person's quiet hours, and the lines that wait for their end."""

from collections.abc import Collection
from datetime import time
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.base.deadlocks import retry_on_deadlock
from apps.base.errors import Invalid
from apps.base.wake import Work, wake
from apps.catalog.models import QuietHours
from apps.catalog.policy import load_catalog
from apps.delivery import transitions
from apps.delivery.models import Hold, Line, held_for
from apps.workspaces import access, audit
from apps.workspaces.models import Member, Person
from apps.workspaces.settings_version import settings_changed


class Hours(NamedTuple):
    start: time
    end: time

    def __str__(self) -> str:
        return f"{self.start:%H:%M} to {self.end:%H:%M}"


def quiet_hours_of(member: Member) -> Hours | None:
    stored = QuietHours.objects.filter(member=member).first()
    return Hours(stored.start, stored.end) if stored else None


@retry_on_deadlock
@transaction.atomic
def set_quiet_hours(member: Member, hours: Hours | None) -> None:
    """None removes them, and what they hold goes at once."""
    if hours and hours.start == hours.end:
        detail = "Quiet hours must end at another time than they start. To get nothing, turn the types off."
        raise Invalid(detail, attr="quiet_hours.end")
    access.lock(member.workspace)
    if (before := quiet_hours_of(member)) != hours:
        _store(member, hours)
        changes = {"quiet_hours": {"from": before and str(before), "to": hours and str(hours)}}
        audit.record(member.person, member.workspace, "preferences.update", member.person.username, changes)
        settings_changed(member.workspace)
        _move_held(member)


def held_lines() -> QuerySet[Line]:
    return Line.objects.filter(held_for(Hold.QUIET_HOURS))


def follow_time_zone(instance: Person, update_fields: Collection[str] | None, **_: Any) -> None:
    """Runs when an account is saved. In another zone, the same hours end at another moment."""
    if update_fields is None or "time_zone" in update_fields:
        for member in instance.memberships.filter(quiet_hours__isnull=False).order_by("workspace"):
            _move_held(member)


def _store(member: Member, hours: Hours | None) -> None:
    if hours:
        QuietHours.objects.update_or_create(member=member, defaults=hours._asdict())
    else:
        QuietHours.objects.filter(member=member).delete()


@retry_on_deadlock
@transaction.atomic
def _move_held(member: Member) -> None:
    access.lock(member.workspace)
    now = timezone.now()
    lines = held_lines().filter(workspace=member.workspace_id, recipient=member.person_id)
    if list(lines.order_by("pk").select_for_update().values_list("pk")):
        until = load_catalog(member.workspace_id).quiet_until(member.person_id, now)
        transitions.reschedule_all(lines, until or now)
        wake(Work.SUMMARIES)
