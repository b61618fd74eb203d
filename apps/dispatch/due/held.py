"""Releasing held lines when their time comes: once, oldest first, through the same gates as any other."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from django.utils import timezone

from apps.delivery.models import Hold, Line, held_for
from apps.dispatch.due.batches import work_off
from apps.dispatch.due.stored import release_and_write, take_up
from apps.dispatch.setup import Setup
from apps.rules.models import Escalation


def release_held() -> None:
    work_off(_due(timezone.now()), _release)


def _due(now: datetime, **among: Any) -> list[tuple[int, UUID]]:
    """A first wave may have no lines at all, and its escalation's clock must start all the same."""
    lines = Line.objects.filter(held_for(Hold.RELEASE), due_at__lte=now, **among).order_by("due_at", "pk")
    clocks = Escalation.objects.filter(running=False, due_at__lte=now, **among).order_by("due_at", "pk")
    return [*lines.values_list("workspace", "event"), *clocks.values_list("workspace", "event")]


def _release(uids: Sequence[UUID], setup: Setup) -> None:
    now = timezone.now()
    if still_due := {uid for _, uid in _due(now, event__in=uids)}:
        release_and_write(take_up(still_due), setup, now)
