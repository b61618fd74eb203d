"""Fills an installation with 89 days of events for a backtest. Call it through `call_inside`."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from apps.base import bulk
from apps.events.levels import Level
from apps.events.models import Audience, Event, uids_from
from apps.workspaces.models import DEFAULT_PROFILE, Workspace
from benchmarks.kit.growth import tidy_up

BATCH = 10_000
SUBJECTS = 500
SPAN = timedelta(days=89)


def fill(slug: str, name: str, events: int) -> None:
    """Add events that are spread evenly over the last days."""
    workspace, start = Workspace.objects.get(slug=slug), timezone.now() - SPAN
    for first in range(0, events, BATCH):
        numbers = range(first, min(events, first + BATCH))
        with transaction.atomic():
            bulk.insert([breakdown(workspace, name, one, start + SPAN * one / events) for one in numbers])
    tidy_up()


def breakdown(workspace: Workspace, name: str, number: int, at: datetime) -> Event:
    van = number % SUBJECTS
    return bulk.unsaved(
        Event,
        uid=next(uids_from(at)),
        workspace_id=workspace.pk,
        name=name,
        source="fleet",
        profile=DEFAULT_PROFILE,
        title=f"Van {van} broke down",
        subject=f"van-{van}",
        data={
            "depot": {"region": "north"},
            "driver": f"driver{van}@example.com",
            "customer": f"{number}@example.com",
        },
        level=Level.ATTENTION,
        routed_level=Level.ATTENTION,
        type="fleet",
        audience=Audience.RULES,
        time=at,
        created_at=at,
    )
