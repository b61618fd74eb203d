"""Writing a batch: one statement per table."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from uuid import UUID

from django.db import DatabaseError, IntegrityError
from django.db.models import F

from apps.base import bulk
from apps.base.wake import Work, wake
from apps.delivery.models import Outcome
from apps.dispatch.marks import save_marks
from apps.dispatch.pipeline.draft import Draft
from apps.events.models import Event
from apps.events.planning import Mark
from apps.inbox import arrivals

_DEADLOCK = "40P01"


def commit(drafts: Sequence[Draft], marks: Mapping[str, Mark], now: datetime) -> None:
    lines = [line for draft in drafts for line in draft.lines]
    # In one order, so that two requests with the same ids wait for each other and do not deadlock.
    events = sorted((draft.event for draft in drafts), key=lambda event: event.identity or event.uid)
    bulk.insert(events)
    bulk.insert(lines)
    arrivals.add([item for draft in drafts for item in draft.items])
    if repeats := Counter(draft.event.merged_into for draft in drafts if draft.event.merged_into):
        _count_repeats(repeats)
        arrivals.repeat(repeats, now)
    save_marks(marks)
    if any(line.outcome == Outcome.SENDING for line in lines):
        wake(Work.DELIVER)


def lost_a_race(error: DatabaseError) -> bool:
    """Whether the batch failed only because another transaction got there first."""
    if isinstance(error, IntegrityError):
        return "identity" in str(error)
    return getattr(error.__cause__, "sqlstate", None) == _DEADLOCK


def _count_repeats(repeats: Mapping[UUID, int]) -> None:
    by_number = defaultdict(list)
    for uid, number in repeats.items():
        by_number[number].append(uid)
    for number, uids in by_number.items():
        Event.objects.filter(uid__in=uids).update(count=F("count") + number)
