"""Writing a batch: one statement per table."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from django.db import DatabaseError, IntegrityError
from django.db.models import F, Q

from apps.base import bulk
from apps.base.deadlocks import is_deadlock
from apps.base.wake import Work, wake
from apps.delivery import ordering
from apps.delivery.counting import count_ended
from apps.delivery.models import Line, Outcome
from apps.dispatch.eligibility import no_longer_admin
from apps.dispatch.marks import save_marks
from apps.dispatch.pipeline.draft import Draft
from apps.dispatch.pipeline.resolving import close_resolved
from apps.dispatch.setup import Setup
from apps.events.models import Audience, Event
from apps.events.planning import IN_APP, Mark
from apps.events.reasons import Reason
from apps.inbox import arrivals
from apps.inbox.models import Item


def lock_repeated(drafts: Sequence[Draft]) -> None:
    """Lock the events that these repeat, before the hourly cap's marks (see `apps.base.deadlocks`)."""
    if firsts := {draft.event.merged_into for draft in drafts if draft.event.merged_into}:
        list(
            Event.objects.filter(uid__in=firsts).order_by("uid").select_for_update(no_key=True).values("uid")
        )


def commit(drafts: Sequence[Draft], setup: Setup, marks: Mapping[str, Mark], now: datetime) -> None:
    """Write new events, and all that follows from them."""
    # In one order, so that two requests with the same ids wait for each other and do not deadlock.
    events = sorted((draft.event for draft in drafts), key=lambda event: event.identity or event.uid)
    bulk.insert(events)
    ordering.order_resolves([line for draft in drafts for line in draft.lines if line.after_id])
    commit_consequences(drafts, marks)
    for quietly in (False, True):
        repeats = [one for one in events if one.merged_into and one.silenced == quietly]
        _merge_repeats(repeats, setup, now, quietly)
    close_resolved(drafts, now)


def commit_consequences(drafts: Sequence[Draft], marks: Mapping[str, Mark]) -> None:
    """Write the new lines, items and escalations of events that are stored."""
    lines = [line for draft in drafts for line in draft.lines]
    bulk.insert([line for line in lines if line.pk is None])
    arrivals.add([item for draft in drafts for item in draft.items])
    bulk.insert([one for draft in drafts for one in draft.escalations if one.pk is None])
    count_ended(lines)
    save_marks(marks)
    if any(line.outcome == Outcome.SENDING for line in lines):
        wake(Work.DELIVER)


def lost_a_race(error: DatabaseError) -> bool:
    """Whether the batch failed only because another transaction got there first."""
    if isinstance(error, IntegrityError):
        return "identity" in str(error)
    return is_deadlock(error)


def _merge_repeats(events: Sequence[Event], setup: Setup, now: datetime, quietly: bool) -> None:
    repeats: Counter[Any] = Counter()
    for event in events:
        repeats[event.merged_into] += event.count
    by_number = defaultdict(list)
    for uid, number in repeats.items():
        by_number[number].append(uid)
    for number, uids in by_number.items():
        Event.objects.filter(uid__in=uids).update(count=F("count") + number)
    arrivals.repeat(repeats, now, quietly=quietly, leave_out=_items_of_former_admins(events, setup))


def _items_of_former_admins(repeats: Sequence[Event], setup: Setup) -> list[int]:
    """Of the items that these repeats merge into, those that no policy would give their reader today."""
    repeat_of = {one.merged_into: one for one in repeats if one.audience == Audience.ADMINS}
    if not repeat_of:
        return []
    admins = [one.id for one in setup.facts.people.admins]
    others = Q(event__in=list(repeat_of), recipient__isnull=False) & ~Q(recipient__in=admins)
    items = list(Item.objects.filter(others).values_list("pk", "event", "recipient"))
    landed = Q(outcome=Outcome.DELIVERED) | Q(reason=Reason.DUPLICATE)
    causes = Line.objects.filter(others, landed, channel_name=IN_APP) if items else ()
    entitled = {
        (line.event_id, line.recipient_id)
        for line in causes
        if not no_longer_admin(line, repeat_of[line.event_id], setup)
    }
    return [pk for pk, uid, person_id in items if (uid, person_id) not in entitled]
