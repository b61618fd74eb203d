"""What a released in-app line does to the inbox. Nothing here writes."""

from datetime import datetime

from apps.base import bulk
from apps.delivery.models import Line
from apps.dispatch.pipeline.draft import Draft
from apps.events.levels import Level
from apps.inbox.models import Item


def put_in_inbox(line: Line, draft: Draft, now: datetime, *, read: bool) -> None:
    """A person has one item per event, whichever wave or policy comes first."""
    item = _item_for(line, draft)
    if item is None:
        item = draft.item_of[line.recipient_id] = _new_item(line, draft, now, read)
        draft.items.append(item)
    elif line.escalation:
        draft.brought_back.add(item.recipient_id)
    if line.escalation:
        item.level, item.escalation = Level.URGENT, True
    add_cause(line, draft)


def add_cause(line: Line, draft: Draft) -> None:
    item, cause = _item_for(line, draft), {"policy": line.policy, "name": line.name}
    if item is not None and cause not in item.causes:
        item.causes.append(cause)


def show_pending(draft: Draft) -> None:
    """Each item says when the next escalation that its reader could stop will go."""
    running = [(one.due_at, set(one.first_wave)) for one in draft.escalations if one.running]
    for person, item in draft.item_of.items():
        stoppable = (at for at, people in running if person is None or person in people)
        item.escalates_at = min(stoppable, default=None)


def _item_for(line: Line, draft: Draft) -> Item | None:
    return draft.item_of.get(line.recipient_id) or draft.item_of.get(None)


def _new_item(line: Line, draft: Draft, now: datetime, read: bool) -> Item:
    return bulk.unsaved(
        Item,
        workspace_id=line.workspace_id,
        event_id=line.event_id,
        recipient_id=line.recipient_id,
        level=draft.event.level,
        count=draft.event.count,
        unread=not read,
        closed=read,
        silenced=read,
        created_at=now,
    )
