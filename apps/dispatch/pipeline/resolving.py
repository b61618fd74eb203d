"""An event that resolves others, as `alert.resolved` does `alert.firing`, closes them and follows them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from apps.base import bulk
from apps.catalog import merging
from apps.catalog.policy import Catalog
from apps.delivery.models import Line, Outcome
from apps.dispatch.facts import Setup
from apps.dispatch.pipeline.draft import Draft
from apps.events.models import Event
from apps.events.planning import Decision, Facts, Intent, Mark, Plan, Policy, digest
from apps.events.reasons import Reason
from apps.inbox import arrivals
from apps.rules.models import Escalation


@dataclass(slots=True)
class Opened:
    """The events that one resolve would close, and the lines that told of them."""

    events: list[Event] = field(default_factory=list)
    told: list[Line] = field(default_factory=list)


def open_key(event: Event) -> UUID:
    """What a resolve must share with the event: the source, the subject and, if personal, the person."""
    return UUID(digest("open", event.workspace_id, event.name, event.source, event.subject, event.to_id))


def counterpart(event: Event, catalog: Catalog) -> Event | None:
    """If the event resolves another, itself under that one's name: what finds that one's keys."""
    entry = catalog.entries.get(event.name)
    first = entry and catalog.entries.get(entry.resolves)
    if not first or not event.subject or event.from_outbox:
        return None
    stand_in = copy(event)
    stand_in.name, stand_in.type = first.name, first.type
    return stand_in


def marks_of(first: Event, setup: Setup) -> Iterator[str]:
    """An event's cooldowns and its merging. A resolve ends them, so that the trouble's return is news."""
    yield from setup.rules.mark_keys(first)
    if key := merging.merge_key(first, setup.catalog):
        yield key


def plan_following(
    event: Event, first: Event, opened: Opened, setup: Setup, facts: Facts, now: datetime
) -> Plan:
    """In place of its own matrix cells, it goes to whoever was told. It writes nothing."""
    silently = all(one.silenced for one in opened.events)
    # The last line of each place is the one that it must not overtake.
    places = {(line.channel_id, line.recipient_id, line.address): line for line in opened.told}
    intents = [
        _following(line, facts, silently) for line in places.values() if line.channel_id in facts.channels
    ]
    detail = f"It resolves {first.name}, and goes to those who were told of that."
    return Plan(
        intents,
        [Decision(Policy.CATALOG, event.name, detail, policy_id=setup.catalog.entries[event.name].pk)],
        dict.fromkeys(marks_of(first, setup), Mark(None, now)),
    )


def _following(told: Line, facts: Facts, silently: bool) -> Intent:
    return Intent(
        Policy(told.policy),
        told.name,
        facts.channels[told.channel_id or 0],
        told.recipient_id,
        told.address,
        told.policy_id,
        params={"follows": str(told.event_id), "silently": silently},
        after_id=told.pk if told.outcome == Outcome.SENDING else None,
    )


def find_opened(drafts: Iterable[Draft], catalog: Catalog, *, lock: bool = True) -> dict[UUID, Opened]:
    """By `open_key`. The lock keeps a line from ending unseen between this look and the commit."""
    keys = [open_key(first) for draft in drafts if (first := counterpart(draft.event, catalog))]
    if not keys:
        return {}
    events = Event.objects.filter(open_key__in=keys).only("open_key", "silenced").order_by("uid")
    found: dict[UUID, Opened] = defaultdict(Opened)
    of_event = {}
    for event in events.select_for_update(no_key=True) if lock else events:
        assert event.open_key is not None
        of_event[event.uid] = found[event.open_key]
        found[event.open_key].events.append(event)
    lines = Line.objects.filter(event__in=list(of_event), policy__in=(Policy.CATALOG, Policy.RULE))
    lines = lines.filter(outcome__in=(Outcome.DELIVERED, Outcome.SENDING)).defer("history").order_by("pk")
    for line in lines.select_for_update(no_key=True) if lock else lines:
        of_event[line.event_id].told.append(line)
    return dict(found)


def close_resolved(drafts: Sequence[Draft], now: datetime) -> None:
    """Clear the items of what the drafts resolve, and cancel what it still has waiting."""
    closed = [first for draft in drafts for first in draft.resolves]
    if not closed:
        return
    for draft in drafts:
        for first in draft.resolves:
            first.open_key, first.resolved_at, first.resolved_by = None, now, draft.event.uid
    bulk.update(closed, "open_key", "resolved_at", "resolved_by")
    uids = [first.uid for first in closed]
    held = Line.objects.filter(event__in=uids, outcome=Outcome.HELD)
    held.update(outcome=Outcome.SKIPPED, reason=Reason.RESOLVED, due_at=None, settled_at=now)
    Escalation.objects.filter(event__in=uids).delete()
    arrivals.close(uids)
