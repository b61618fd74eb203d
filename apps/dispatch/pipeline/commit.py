"""Writing a batch: one statement per table."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from uuid import UUID

from django.db import DatabaseError, IntegrityError
from django.db.models import F

from apps.base import bulk
from apps.base.links import absolute
from apps.base.wake import Work, wake
from apps.catalog.policy import CAP_NOTICE
from apps.delivery.models import Outcome
from apps.dispatch.facts import current
from apps.dispatch.marks import save_marks
from apps.dispatch.pipeline.caps import CAP
from apps.dispatch.pipeline.draft import Draft
from apps.events.models import Event
from apps.events.planning import Mark
from apps.inbox import arrivals
from apps.workspaces.notices import announce

_DEADLOCK = "40P01"


def lock_repeated(drafts: Sequence[Draft]) -> None:
    """Lock the events that these repeat. That comes before the allowances, as in a later pass."""
    if firsts := {draft.event.merged_into for draft in drafts if draft.event.merged_into}:
        list(
            Event.objects.filter(uid__in=firsts).order_by("uid").select_for_update(no_key=True).values("uid")
        )


def commit(drafts: Sequence[Draft], marks: Mapping[str, Mark], now: datetime) -> None:
    """Write new events, and all that follows from them."""
    # In one order, so that two requests with the same ids wait for each other and do not deadlock.
    events = sorted((draft.event for draft in drafts), key=lambda event: event.identity or event.uid)
    bulk.insert(events)
    commit_consequences(drafts, marks)
    repeats: Counter[UUID] = Counter()
    for event in events:
        if event.merged_into:
            repeats[event.merged_into] += event.count
    if repeats:
        _count_repeats(repeats)
        arrivals.repeat(repeats, now)


def commit_consequences(drafts: Sequence[Draft], marks: Mapping[str, Mark]) -> None:
    """Write the new lines, items and escalations of events that are stored."""
    lines = [line for draft in drafts for line in draft.lines]
    bulk.insert([line for line in lines if line.pk is None])
    arrivals.add([item for draft in drafts for item in draft.items])
    bulk.insert([one for draft in drafts for one in draft.escalations if one.pk is None])
    save_marks(marks)
    _tell_the_capped(drafts)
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


def _tell_the_capped(drafts: Sequence[Draft]) -> None:
    """One notice for each person. Those of one hour merge into one item, whose counter tells how many."""
    missed = Counter((draft.event.workspace_id, person) for draft in drafts for person in draft.capped)
    for (workspace_id, username), count in missed.items():
        announce(
            workspace_id,
            CAP_NOTICE.name,
            to=username,
            count=count,
            subject="rules",
            body=f"Rules send one person {CAP} notifications an hour at most. The link lists the rest.",
            link=absolute(f"/held-back?workspace={current(workspace_id).facts.slug}"),
        )
