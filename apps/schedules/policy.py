"""Loads schedules in the form that says who is on call without a query."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from apps.schedules.models import Override, PastVersion, Schedule
from apps.schedules.shifts import FOREVER, OverrideFact, ScheduleFact, Version
from apps.workspaces.models import Member

Schedules = Mapping[int, ScheduleFact]


def load_schedules(workspace_id: int) -> Schedules:
    """The workspace's schedules by id, in the order of their names."""
    return facts_of(list(Schedule.objects.filter(workspace=workspace_id).order_by("name")))


def facts_of(schedules: Sequence[Schedule]) -> Schedules:
    """These schedules of one workspace by id. They may have changes that are not saved."""
    if not schedules:
        return {}
    present, ids = present_in(schedules[0].workspace_id), [one.pk for one in schedules]
    versions, overrides = _past_versions(ids), _overrides(ids)
    return {
        one.pk: ScheduleFact(
            one.pk,
            one.name,
            [*versions[one.pk], Version.read(FOREVER, one.time_zone, one.rotations, present)],
            overrides[one.pk],
        )
        for one in schedules
    }


def fact_of(schedule: Schedule) -> ScheduleFact:
    return facts_of([schedule])[schedule.pk]


def present_in(workspace_id: int) -> frozenset[int]:
    """The ids of the people who can be on call: the active members."""
    return frozenset(
        Member.objects.filter(workspace=workspace_id, active=True).values_list("person", flat=True)
    )


def _past_versions(ids: Sequence[int]) -> dict[int, list[Version]]:
    found = defaultdict(list)
    for row in PastVersion.objects.filter(schedule__in=ids).order_by("until", "pk"):
        version = Version.read(row.until, row.time_zone, row.rotations, frozenset(row.present))
        found[row.schedule_id].append(version)
    return found


def _overrides(ids: Sequence[int]) -> dict[int, list[OverrideFact]]:
    found = defaultdict(list)
    rows = Override.objects.filter(schedule__in=ids).order_by("ends_at")
    columns = ("schedule", "starts_at", "ends_at", "person", "part_of", "pk")
    for schedule_id, starts_at, ends_at, person_id, part_of, pk in rows.values_list(*columns):
        found[schedule_id].append(OverrideFact(starts_at, ends_at, person_id, part_of or pk))
    return found
