"""Loads schedules in the form that says who is on call without a query."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from operator import attrgetter

from apps.schedules.models import Override, PastVersion, Schedule
from apps.schedules.shifts import FOREVER, Layered, ScheduleFact, Version
from apps.workspaces.models import Member

Schedules = Mapping[int, ScheduleFact]


def load_schedules(workspace_id: int) -> Schedules:
    """The workspace's schedules by id, in the order of their names."""
    return facts_of(list(Schedule.objects.filter(workspace=workspace_id).order_by("name")))


def facts_of(schedules: Sequence[Schedule]) -> Schedules:
    """These schedules of one workspace by id. They may have changes that are not saved."""
    if not schedules:
        return {}
    members = Member.objects.filter(workspace=schedules[0].workspace_id, active=True)
    present = frozenset(members.values_list("person", flat=True))
    ids = [one.pk for one in schedules]
    versions, overrides = _past_versions(ids), _overrides(ids)
    return {
        one.pk: ScheduleFact(
            one.pk,
            one.name,
            [*versions[one.pk], Version.read(FOREVER, one.time_zone, one.rotations, present)],
            sorted(overrides[one.pk], key=attrgetter("ends_at")),
        )
        for one in schedules
    }


def _past_versions(ids: Sequence[int]) -> dict[int, list[Version]]:
    found = defaultdict(list)
    for row in PastVersion.objects.filter(schedule__in=ids).order_by("until", "pk"):
        version = Version.read(row.until, row.time_zone, row.rotations, frozenset(row.present))
        found[row.schedule_id].append(version)
    return found


def _overrides(ids: Sequence[int]) -> dict[int, list[Layered]]:
    found = defaultdict(list)
    oldest_first = Override.objects.filter(schedule__in=ids).order_by("created_at", "pk")
    rows = oldest_first.values_list("schedule", "starts_at", "ends_at", "person")
    for layer, (schedule_id, starts_at, ends_at, person_id) in enumerate(rows):
        found[schedule_id].append(Layered(starts_at, ends_at, person_id, layer))
    return found
