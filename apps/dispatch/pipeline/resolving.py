"""An event that resolves others, as `alert.resolved` does `alert.firing`, closes them and follows them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from django.db.models import Q

from apps.base import bulk
from apps.catalog import merging
from apps.catalog.policy import Catalog
from apps.delivery import transitions
from apps.delivery.models import WAITING, Line, Outcome
from apps.dispatch.eligibility import no_longer_admin
from apps.dispatch.pipeline.draft import Draft
from apps.dispatch.setup import Setup
from apps.events.models import Event
from apps.events.params import LineParams, params_of
from apps.events.planning import Decision, Facts, Intent, Plan, Policy, digest
from apps.events.reasons import Reason
from apps.inbox import arrivals
from apps.rules.models import Escalation


@dataclass(slots=True)
class OpenFirings:
    """The events that one resolve would close, and the lines that told of them."""

    events: list[Event] = field(default_factory=list)
    told: list[Line] = field(default_factory=list)
    # The rules' lines that were skipped because another line went to the same place.
    duplicates: list[Line] = field(default_factory=list)

    def only(self, uids: set[UUID]) -> "OpenFirings":
        events = [event for event in self.events if event.uid in uids]
        told = [line for line in self.told if line.event_id in uids]
        return OpenFirings(events, told, [line for line in self.duplicates if line.event_id in uids])


def open_key(event: Event) -> UUID:
    """What a resolve must share with the event: the source, the subject and, if personal, the person."""
    return UUID(digest("open", event.workspace_id, event.name, event.source, event.subject, event.to_id))


def as_firing(event: Event, catalog: Catalog) -> Event | None:
    """If the event resolves another, itself under that one's name: what finds that one's keys."""
    entry = catalog.entries.get(event.name)
    first = entry and catalog.entries.get(entry.resolves)
    if not first or not event.subject or event.from_outbox:
        return None
    stand_in = copy(event)
    stand_in.name, stand_in.type, stand_in.audience = first.name, first.type, first.audience
    return stand_in


def mark_keys_of(first: Event, setup: Setup) -> Iterator[str]:
    """An event's cooldowns and its merging. A resolve ends them, so that the trouble's return is news."""
    yield from setup.rules.mark_keys(first)
    if key := merging.merge_key(first, setup.catalog):
        yield key


def take_ended(resolve: Event, key: UUID, opened: dict[UUID, OpenFirings]) -> OpenFirings | None:
    """Take out of `opened` what the resolve closes. What began after the end that it tells of stays open."""
    found = opened.pop(key, OpenFirings())
    later = {one.uid for one in found.events if one.dated and resolve.dated and one.time > resolve.time}
    if later:
        opened[key] = found.only(later)
    ended = found.only({one.uid for one in found.events} - later)
    return ended if ended.events else None


def plan_following(event: Event, first: Event, ended: OpenFirings, setup: Setup, facts: Facts) -> Plan:
    """In place of its own matrix cells, it goes to whoever was told. It writes nothing."""
    places, duplicates = _by_place(ended.told), _by_place(ended.duplicates)
    params: LineParams = {
        "silently": all(one.silenced for one in ended.events),
        "audience": ended.events[-1].audience,
    }
    detail = f"It resolves {first.name}, and goes to those who were told of that."
    intents = [
        _following(told, _cause([*duplicates[place], *told], first, setup), facts, params)
        for place, told in places.items()
        if told[0].channel_id in facts.channels
    ]
    entry = setup.catalog.entries[event.name]
    return Plan(intents, [Decision(Policy.CATALOG, event.name, detail, policy_id=entry.pk)])


def _by_place(lines: Iterable[Line]) -> dict[object, list[Line]]:
    places: dict[object, list[Line]] = defaultdict(list)
    for line in lines:
        places[line.channel_id, line.recipient_id, line.address].append(line)
    return places


def _cause(lines: Sequence[Line], first: Event, setup: Setup) -> Line:
    """The line whose policy the resolve goes under. A former admin still hears by a rule that names them."""
    return next((line for line in reversed(lines) if not no_longer_admin(line, first, setup)), lines[-1])


def _following(told: Sequence[Line], cause: Line, facts: Facts, params: LineParams) -> Intent:
    """One place may have been told several times: on each device, by an escalation, or of several events."""
    behind = [line.pk for line in told if line.outcome == Outcome.SENDING]
    params = {**params, "follows": str(told[-1].event_id)}
    if any(line.escalation for line in told):
        params["escalated"] = True
    if "as_admin" in params_of(cause):
        params["as_admin"] = True
    if behind:
        params["behind"] = behind
    if all(line.lead_id or "summary" in params_of(line) for line in told):
        params["uncounted"] = True
    return Intent(
        Policy(cause.policy),
        cause.name,
        facts.channels[cause.channel_id or 0],
        cause.recipient_id,
        cause.address,
        cause.policy_id,
        params=params,
        after_id=max(behind, default=None),
    )


def find_open_firings(
    drafts: Iterable[Draft], catalog: Catalog, *, lock: bool = True
) -> dict[UUID, OpenFirings]:
    """By `open_key`. The lock keeps a line from starting or ending unseen before the commit."""
    keys = [open_key(first) for draft in drafts if (first := as_firing(draft.event, catalog))]
    if not keys:
        return {}
    events = Event.objects.filter(open_key__in=keys).defer("body", "data").order_by("uid")
    return group_with_lines(events.select_for_update(no_key=True) if lock else events, lock=lock)


def group_with_lines(events: Iterable[Event], *, lock: bool) -> dict[UUID, OpenFirings]:
    found: dict[UUID, OpenFirings] = defaultdict(OpenFirings)
    of_event = {}
    for event in events:
        assert event.open_key is not None
        of_event[event.uid] = found[event.open_key]
        found[event.open_key].events.append(event)
    lines = Line.objects.filter(event__in=list(of_event), policy__in=(Policy.CATALOG, Policy.RULE))
    live = Q(outcome__in=(Outcome.DELIVERED, *WAITING))
    lines = (
        lines.filter(live | Q(policy=Policy.RULE, reason=Reason.DUPLICATE)).defer("history").order_by("pk")
    )
    for line in lines.select_for_update(no_key=True) if lock else lines:
        if line.outcome == Outcome.SKIPPED:
            of_event[line.event_id].duplicates.append(line)
        elif line.outcome != Outcome.HELD:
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
    transitions.end_all(held, Outcome.SKIPPED, now, Reason.RESOLVED)
    _call_off({first.uid: first for first in closed}, now)
    arrivals.close(uids)


def _call_off(closed: dict[UUID, Event], now: datetime) -> None:
    """Each event keeps the reason why it did not escalate."""
    escalations = Escalation.objects.filter(event__in=list(closed))
    pending = list(escalations.order_by("pk"))
    detail = "It was resolved in time, so it did not escalate."
    for one in pending:
        people = tuple(one.first_wave)
        decision = Decision(Policy.RULE, one.rule_name, detail, Reason.RESOLVED, None, people, one.rule_id)
        closed[one.event_id].decisions.append(decision.stored() | {"at": now.isoformat()})
    bulk.update([closed[uid] for uid in {one.event_id for one in pending}], "decisions")
    escalations.delete()
