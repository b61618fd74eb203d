"""Releasing held lines when their time comes: once, oldest first, through the same gates as any other."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from apps.delivery.models import Line, Outcome
from apps.dispatch.later.stored import EVENTS_AT_ONCE, release_and_write, take_up, turn_of
from apps.rules.models import Escalation

_LINES_AT_ONCE = 1000


def release_held() -> None:
    """Workspaces take turns, so that one's backlog does not hold up another's."""
    while workspaces := _with_work(timezone.now()):
        for workspace_id in workspaces:
            _release_some(workspace_id)


def _with_work(now: datetime) -> set[int]:
    return {pk for due in _due(now) for pk in due.order_by().values_list("workspace", flat=True).distinct()}


def _due(now: datetime) -> tuple[QuerySet[Any], QuerySet[Any]]:
    """A first wave may have no lines at all, and its escalation's clock must start all the same."""
    lines = Line.objects.filter(outcome=Outcome.HELD, due_at__lte=now)
    clocks = Escalation.objects.filter(running=False, due_at__lte=now)
    return lines.order_by("due_at", "pk"), clocks.order_by("due_at", "pk")


def _release_some(workspace_id: int) -> None:
    with turn_of(workspace_id) as setup:
        now = timezone.now()
        lines, clocks = (
            due.filter(workspace=workspace_id).values_list("event", flat=True) for due in _due(now)
        )
        uids = list(dict.fromkeys(lines[:_LINES_AT_ONCE] or clocks[:EVENTS_AT_ONCE]))
        release_and_write(take_up(uids[:EVENTS_AT_ONCE]), setup, now)
