"""Fills an installation's ledger with 80 days of lines to 100 people. Call it through `call_inside`."""

from datetime import datetime

from django.db import transaction
from django.utils import timezone

from apps.base import bulk
from apps.delivery.models import Line, Outcome
from apps.events.models import Event
from apps.events.planning import Policy
from apps.workspaces.models import Workspace
from benchmarks.kit.growth import SPAN, add_members, tidy_up
from benchmarks.kit.long_history import breakdown

PEOPLE = 100


def fill(slug: str, lines: int) -> None:
    add_members(slug, PEOPLE)
    workspace, start = Workspace.objects.get(slug=slug), timezone.now() - SPAN
    people = list(workspace.members.filter(role="member").values_list("person", flat=True))
    for first in range(0, lines, PEOPLE):
        at = start + SPAN * first / lines
        event = breakdown(workspace, "van.broke_down", first, at)
        with transaction.atomic():
            bulk.insert([event], [_line(event, person, at) for person in people[: lines - first]])
    tidy_up()


def _line(event: Event, person_id: int, at: datetime) -> Line:
    return bulk.unsaved(
        Line,
        workspace_id=event.workspace_id,
        event_id=event.uid,
        policy=Policy.RULE,
        name="Breakdowns",
        channel_name="email",
        recipient_id=person_id,
        outcome=Outcome.DELIVERED,
        attempts=1,
        history=[{"at": at.isoformat(), "result": "delivered", "status": 250, "detail": "Queued"}],
        created_at=at,
        settled_at=at,
    )
