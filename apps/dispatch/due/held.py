"""Releases held lines when they fall due, oldest first.

Their events are loaded as drafts again, and go through the same release step as new events do.
"""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from django.utils import timezone

from apps.base import bulk
from apps.delivery import transitions
from apps.delivery.models import Hold, Line, Outcome, held_for
from apps.dispatch.due.batches import process_in_batches
from apps.dispatch.marks import lock_marks
from apps.dispatch.pipeline.caps import cap_keys
from apps.dispatch.pipeline.commit import commit_lines_and_items
from apps.dispatch.pipeline.draft import Draft, place_of
from apps.dispatch.pipeline.release import release
from apps.dispatch.setup import Setup
from apps.events.models import Event
from apps.events.planning import Policy
from apps.inbox import arrivals
from apps.inbox.models import Item
from apps.rules.models import Escalation


def release_held() -> None:
    process_in_batches(_due(timezone.now()), _release)


def _due(now: datetime, **among: Any) -> list[tuple[int, UUID]]:
    """The workspace and event of each line that is due, and of each escalation whose timer should start.

    Escalations are looked for separately, because a rule that found nobody to tell has no lines.
    """
    lines = Line.objects.filter(held_for(Hold.RELEASE), due_at__lte=now, **among).order_by("due_at", "pk")
    timers = Escalation.objects.filter(running=False, due_at__lte=now, **among).order_by("due_at", "pk")
    return [*lines.values_list("workspace", "event"), *timers.values_list("workspace", "event")]


def _release(uids: Sequence[UUID], setup: Setup) -> None:
    now = timezone.now()
    if still_due := {uid for _, uid in _due(now, event__in=uids)}:
        release_and_write(load_drafts(still_due), setup, now)


def load_drafts(uids: Collection[UUID]) -> list[Draft]:
    """Lock the stored events and make a draft of each, oldest first, with what was sent and what waits."""
    events = Event.objects.filter(uid__in=uids).order_by("uid").select_for_update(no_key=True)
    drafts = {event.uid: Draft(event) for event in events}
    lines = Line.objects.filter(event__in=uids)
    still_held = held_for(Hold.RELEASE, Hold.HOURLY_CAP)
    for line in lines.filter(still_held).order_by("pk").select_for_update():
        drafts[line.event_id].lines.append(line)
        if line.hold is Hold.HOURLY_CAP:
            drafts[line.event_id].capped[place_of(line)] = line
    deduplicated = lines.filter(policy__in=(Policy.CATALOG, Policy.RULE))
    sent = deduplicated.exclude(outcome=Outcome.SKIPPED).exclude(still_held)
    for row in sent.values_list("event", "channel", "recipient", "address", "step"):
        drafts[row[0]].taken.add(row[1:])
    for escalation in Escalation.objects.filter(event__in=uids).order_by("pk").select_for_update():
        drafts[escalation.event_id].escalations.append(escalation)
    return _with_items(drafts)


def _with_items(drafts: dict[UUID, Draft]) -> list[Draft]:
    """Add the items to the drafts, and leave out any draft with an item that another transaction has locked.

    Someone may be acknowledging that item just now. The event stays due, and the next sweep sees the result.
    """
    items = Item.objects.filter(event__in=list(drafts))
    free = {item.pk: item for item in items.select_for_update(no_key=True, skip_locked=True)}
    for item in free.values():
        drafts[item.event_id].item_of[item.recipient_id] = item
    busy = {uid for pk, uid in items.values_list("pk", "event") if pk not in free}
    return [draft for uid, draft in drafts.items() if uid not in busy]


def release_and_write(drafts: list[Draft], setup: Setup, now: datetime) -> None:
    """Run the release step on the drafts of stored events, and save what it changed."""
    marks = release(drafts, setup, lock_marks(cap_keys(drafts, now)), now)
    stored = [line for draft in drafts for line in draft.lines if line.pk]
    transitions.save(stored)
    bulk.update([one for draft in drafts for one in draft.escalations if one.pk], "running", "due_at")
    arrivals.revise([item for draft in drafts for item in draft.item_of.values() if item.pk])
    again = (draft.item_of[person] for draft in drafts for person in draft.brought_back)
    arrivals.bring_back([item for item in again if item.pk])
    commit_lines_and_items(drafts, marks)
