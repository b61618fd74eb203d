"""Resolves: events that end earlier ones, as `alert.resolved` ends `alert.firing`.

The earlier event is called the firing, whatever its name. It is open, and has an `open_key`, until a resolve
closes it. The resolve follows it: it goes to the places that were told of the firing, and not to those that
the catalog's matrix names for the resolve itself.

The pipeline calls `find_open_firings` before it plans, `take_ended` and `plan_following` as it plans, and
`close_resolved` as it commits.
"""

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
from apps.events.planning import Decision, Facts, Intent, Plan, Policy, key_of
from apps.events.reasons import Reason
from apps.inbox import arrivals
from apps.rules.models import Escalation


@dataclass(slots=True)
class OpenFirings:
    """The open firings that share an `open_key`, with their lines."""

    events: list[Event] = field(default_factory=list)
    # The lines that were delivered or are being sent.
    told: list[Line] = field(default_factory=list)
    # The rules' lines that were skipped because another line went to the same place.
    duplicates: list[Line] = field(default_factory=list)

    def only(self, uids: set[UUID]) -> "OpenFirings":
        events = [event for event in self.events if event.uid in uids]
        told = [line for line in self.told if line.event_id in uids]
        return OpenFirings(events, told, [line for line in self.duplicates if line.event_id in uids])


def open_key(event: Event) -> UUID:
    """The key by which a resolve finds this firing: its name, source, subject and, if any, its person."""
    return UUID(key_of("open", event.workspace_id, event.name, event.source, event.subject, event.to_id))


def as_firing(event: Event, catalog: Catalog) -> Event | None:
    """If the event is a resolve, return a copy of it with its firing's name, type and audience.

    The copy has the same `open_key` and mark keys as the real firing, so it serves to look those up.
    """
    entry = catalog.entries.get(event.name)
    firing = entry and catalog.entries.get(entry.resolves)
    if not firing or not event.subject or event.from_outbox:
        return None
    stand_in = copy(event)
    stand_in.name, stand_in.type, stand_in.audience = firing.name, firing.type, firing.audience
    return stand_in


def mark_keys_of(firing: Event, setup: Setup) -> Iterator[str]:
    """The keys of the event's cooldowns and of its merge window."""
    yield from setup.rules.mark_keys(firing)
    if key := merging.merge_key(firing, setup.catalog):
        yield key


def find_open_firings(
    drafts: Iterable[Draft], catalog: Catalog, *, lock: bool = True
) -> dict[UUID, OpenFirings]:
    """Load the open firings that the drafts may resolve, by `open_key`.

    They and their lines are locked, so that no line is released or ends between the plan and the commit.
    """
    keys = [open_key(firing) for draft in drafts if (firing := as_firing(draft.event, catalog))]
    if not keys:
        return {}
    events = Event.objects.filter(open_key__in=keys).defer("body", "data").order_by("uid")
    return group_with_lines(events.select_for_update(no_key=True) if lock else events, lock=lock)


def group_with_lines(events: Iterable[Event], *, lock: bool) -> dict[UUID, OpenFirings]:
    """Group the firings by `open_key`, and load their lines from the catalog and the rules."""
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


def take_ended(resolve: Event, key: UUID, open_firings: dict[UUID, OpenFirings]) -> OpenFirings | None:
    """Remove from `open_firings` those that the resolve closes, and return them.

    Events can arrive out of order. If the sender gave both times and a firing is newer than the resolve, the
    alert has fired again, and that firing stays open.
    """
    found = open_firings.pop(key, OpenFirings())
    newer = {one.uid for one in found.events if one.dated and resolve.dated and one.time > resolve.time}
    if newer:
        open_firings[key] = found.only(newer)
    ended = found.only({one.uid for one in found.events} - newer)
    return ended if ended.events else None


def plan_following(event: Event, firing: Event, ended: OpenFirings, setup: Setup, facts: Facts) -> Plan:
    """Plan one line of the resolve to each place that was told of the ended firings."""
    places, duplicates = _by_place(ended.told), _by_place(ended.duplicates)
    params: LineParams = {
        "silently": all(one.silenced for one in ended.events),
        "audience": ended.events[-1].audience,
    }
    detail = f"It resolves {firing.name}, and goes to those who were told of that."
    intents = [
        _following_intent(told, _line_to_follow([*duplicates[place], *told], firing, setup), facts, params)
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


def _line_to_follow(lines: Sequence[Line], firing: Event, setup: Setup) -> Line:
    """Of the firings' lines to one place, the one whose policy the resolve's line takes.

    That is the last one whose reader is still entitled to it. For example, the catalog told an admin, and a
    rule that names them was skipped as a duplicate. If they lose the role, the rule sends the resolve.
    """
    return next((line for line in reversed(lines) if not no_longer_admin(line, firing, setup)), lines[-1])


def _following_intent(told: Sequence[Line], cause: Line, facts: Facts, params: LineParams) -> Intent:
    """The resolve's intent for one place. `LineParams` explains its parameters.

    `told` can have several lines: for several devices, for an escalation, or for several firings.
    """
    behind = [line.pk for line in told if line.outcome == Outcome.SENDING]
    params = {**params, "follows": str(told[-1].event_id)}
    if any(line.step > 0 for line in told):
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


def close_resolved(drafts: Sequence[Draft], now: datetime) -> None:
    """Close the firings that the drafts resolve, with their items, held lines and escalations."""
    closed = [firing for draft in drafts for firing in draft.resolves]
    if not closed:
        return
    for draft in drafts:
        for firing in draft.resolves:
            firing.open_key, firing.resolved_at, firing.resolved_by = None, now, draft.event.uid
    bulk.update(closed, "open_key", "resolved_at", "resolved_by")
    uids = [firing.uid for firing in closed]
    held = Line.objects.filter(event__in=uids, outcome=Outcome.HELD)
    transitions.end_all(held, Outcome.SKIPPED, now, Reason.RESOLVED)
    _cancel_escalations({firing.uid: firing for firing in closed}, now)
    arrivals.close(uids)


def _cancel_escalations(closed: dict[UUID, Event], now: datetime) -> None:
    """Delete the firings' escalations, and record on each firing why it did not escalate."""
    escalations = Escalation.objects.filter(event__in=list(closed))
    pending = list(escalations.order_by("pk"))
    detail = "It was resolved in time, so it did not escalate."
    for one in pending:
        people = tuple(one.recipient_ids)
        decision = Decision(Policy.RULE, one.rule_name, detail, Reason.RESOLVED, None, people, one.rule_id)
        closed[one.event_id].decisions.append(decision.stored() | {"at": now.isoformat()})
    bulk.update([closed[uid] for uid in {one.event_id for one in pending}], "decisions")
    escalations.delete()
