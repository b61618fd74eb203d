"""The last gates, passed when a line's time comes. Nothing here writes, sends or reads the clock."""

from collections.abc import Iterable
from datetime import datetime

from apps.base import bulk
from apps.delivery.models import Line, Outcome
from apps.delivery.models.line import channel_lane
from apps.dispatch.pipeline.draft import Draft
from apps.events.planning import EMAIL, IN_APP, PUSH, ChannelFact, Facts
from apps.events.reasons import Reason
from apps.inbox.models import Item


def release(drafts: Iterable[Draft], facts: Facts, now: datetime) -> None:
    """Turn each in-app line into an item, and put each other line in its lane or skip it."""
    for draft in drafts:
        for line in draft.lines:
            channel = facts.channels[line.channel_id or 0]
            if reason := _unreachable(line, channel, facts):
                line.settle(Outcome.SKIPPED, now, reason)
            elif channel.kind == IN_APP:
                draft.items.append(_item(draft, line, now))
                line.settle(Outcome.DELIVERED, now)
            else:
                line.outcome, line.lane = Outcome.SENDING, channel_lane(channel.id)


def _unreachable(line: Line, channel: ChannelFact, facts: Facts) -> Reason | None:
    if channel.suppressed:
        return Reason.SUPPRESSED
    person = facts.people.get(line.recipient_id)
    if channel.kind == EMAIL and not (person and person.email):
        return Reason.NO_ADDRESS
    return Reason.NO_DEVICE if channel.kind == PUSH else None


def _item(draft: Draft, line: Line, now: datetime) -> Item:
    return bulk.unsaved(
        Item,
        workspace_id=line.workspace_id,
        event_id=line.event_id,
        recipient_id=line.recipient_id,
        level=draft.event.level,
        causes=[{"policy": line.policy, "name": line.name}],
        created_at=now,
    )
