"""Taking stored events up again as drafts, and writing back what became of them."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from uuid import UUID

from django.db import transaction
from django.db.models import Q

from apps.base import bulk
from apps.delivery.models import Line, Outcome
from apps.dispatch.facts import Setup, current
from apps.dispatch.marks import lock_marks
from apps.dispatch.pipeline.caps import cap_keys
from apps.dispatch.pipeline.commit import commit_consequences
from apps.dispatch.pipeline.draft import Draft
from apps.dispatch.pipeline.release import release
from apps.events.models import Event
from apps.events.planning import Policy, digest
from apps.inbox import arrivals
from apps.inbox.models import Item
from apps.rules.models import Escalation

EVENTS_AT_ONCE = 200


@contextmanager
def turn_of(workspace_id: int) -> Iterator[Setup]:
    """A transaction in which no other worker takes up this workspace's events: so once, and in order."""
    with transaction.atomic():
        lock_marks([digest("turn", workspace_id)])
        yield current(workspace_id)


def take_up(uids: Collection[UUID]) -> list[Draft]:
    """A draft for each event, oldest first, that knows what has been sent and what still waits."""
    events = Event.objects.filter(uid__in=uids).order_by("uid").select_for_update(no_key=True)
    drafts = {event.uid: Draft(event) for event in events}
    lines = Line.objects.filter(event__in=uids, policy__in=(Policy.CATALOG, Policy.RULE)).order_by("pk")
    for line in lines.filter(outcome=Outcome.HELD).select_for_update():
        drafts[line.event_id].lines.append(line)
    sent = lines.filter(~Q(outcome=Outcome.HELD), ~Q(outcome=Outcome.SKIPPED))
    for uid, *place in sent.values_list("event", "channel", "recipient", "address", "escalation"):
        drafts[uid].taken.add(tuple(place))  # type: ignore[arg-type]
    for item in Item.objects.filter(event__in=uids):
        drafts[item.event_id].item_of[item.recipient_id] = item
    for escalation in Escalation.objects.filter(event__in=uids).order_by("pk").select_for_update():
        drafts[escalation.event_id].escalations.append(escalation)
    return list(drafts.values())


def release_and_write(drafts: list[Draft], setup: Setup, now: datetime) -> None:
    marks = release(drafts, setup, lock_marks(cap_keys(drafts, now)), now)
    stored = [line for draft in drafts for line in draft.lines if line.pk]
    bulk.update(stored, "outcome", "reason", "lane", "due_at", "settled_at")
    bulk.update([one for draft in drafts for one in draft.escalations if one.pk], "running", "due_at")
    arrivals.revise([item for draft in drafts for item in draft.item_of.values() if item.pk])
    again = (draft.item_of[person] for draft in drafts for person in draft.brought_back)
    arrivals.bring_back([item for item in again if item.pk])
    commit_consequences(drafts, marks)
