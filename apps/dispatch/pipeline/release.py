"""The last gates, passed when a line's time comes. Nothing here writes, sends or reads the clock."""

from collections.abc import Iterable, Mapping
from copy import copy
from datetime import datetime

from apps.base import bulk
from apps.delivery.models import Line, Outcome
from apps.delivery.models.line import channel_lane, device_lane
from apps.dispatch.facts import Setup
from apps.dispatch.pipeline.caps import Allowances
from apps.dispatch.pipeline.draft import Draft, place_of
from apps.events.levels import Level
from apps.events.planning import EMAIL, IN_APP, PUSH, ChannelFact, Mark, Policy
from apps.events.reasons import Reason
from apps.inbox.models import Item

# Between these, a place gets an event once a wave. Routes and presets always send.
_ONCE = (Policy.CATALOG, Policy.RULE)


def release(
    drafts: Iterable[Draft], setup: Setup, marks: Mapping[str, Mark], now: datetime
) -> dict[str, Mark]:
    """Send each due line on its way or skip it, and start the clocks. Returns the marks that changed."""
    allowances = Allowances(marks, now)
    for draft in drafts:
        for line in list(draft.due_lines(now)):
            _release_line(line, draft, setup, allowances, now)
        _start_clocks(draft, setup, now)
    return allowances.changed


def _release_line(line: Line, draft: Draft, setup: Setup, allowances: Allowances, now: datetime) -> None:
    """The gates, in order. A line that cannot go, or need not, uses none of the person's allowance."""
    channel = setup.facts.channels.get(line.channel_id or 0)
    if line.lane:
        line.enter(line.lane, now)
    elif channel is None:
        line.settle(Outcome.SKIPPED, now, Reason.CHANNEL_GONE)
    elif reason := _rule_is_gone(line, setup) or _unreachable(line, channel, draft, setup):
        line.settle(Outcome.SKIPPED, now, reason)
    elif _is_duplicate(line, channel, draft):
        line.settle(Outcome.SKIPPED, now, Reason.DUPLICATE)
        if channel.kind == IN_APP:
            _add_cause(draft.item_of.get(line.recipient_id) or draft.item_of.get(None), line)
    elif not allowances.admit(line):
        line.settle(Outcome.SKIPPED, now, Reason.HOURLY_CAP)
        if person := setup.facts.people.get(line.recipient_id):
            draft.capped.add(person.username)
    else:
        _send(line, channel, draft, setup, now)


def _rule_is_gone(line: Line, setup: Setup) -> Reason | None:
    """A rule settles what it holds when it goes. This catches a line that was being written just then."""
    if line.policy != Policy.RULE:
        return None
    rule = setup.rules.by_id.get(line.policy_id or 0)
    return Reason.RULE_GONE if rule is None else None if rule.enabled else Reason.RULE_OFF


def _unreachable(line: Line, channel: ChannelFact, draft: Draft, setup: Setup) -> Reason | None:
    if channel.off_because or channel.suppressed:
        return Reason.CHANNEL_OFF if channel.off_because else Reason.SUPPRESSED
    if line.recipient_id is None:
        unsubscribed = channel.kind == EMAIL and line.address in setup.rules.unsubscribed
        return Reason.OPTED_OUT if unsubscribed else None
    person = setup.facts.people.get(line.recipient_id)
    if person is None:
        return Reason.RECIPIENT_GONE
    if setup.catalog.opted_out(person.id, draft.event.type, channel):
        return Reason.OPTED_OUT
    if channel.kind == EMAIL and not person.email:
        return Reason.NO_ADDRESS
    return Reason.NO_DEVICE if channel.kind == PUSH and person.id not in setup.facts.devices else None


def _is_duplicate(line: Line, channel: ChannelFact, draft: Draft) -> bool:
    in_everyones_inbox = channel.kind == IN_APP and (channel.id, None, "", line.escalation) in draft.taken
    return line.policy in _ONCE and (in_everyones_inbox or place_of(line) in draft.taken)


def _send(line: Line, channel: ChannelFact, draft: Draft, setup: Setup, now: datetime) -> None:
    if line.policy in _ONCE:
        draft.taken.add(place_of(line))
    if channel.kind == IN_APP:
        _put_in_inbox(line, draft, now)
        line.settle(Outcome.DELIVERED, now)
    elif channel.kind == PUSH:
        first, *others = setup.facts.devices[line.recipient_id or 0]
        line.enter(device_lane(first), now)
        draft.lines += [_twin(line, device_lane(device)) for device in others]
    else:
        line.enter(channel_lane(channel.id), now)


def _twin(line: Line, lane: str) -> Line:
    """Each device has a line of its own, so that they fail and are retried apart."""
    twin = copy(line)
    twin.pk, twin.lane = None, lane
    return twin


def _put_in_inbox(line: Line, draft: Draft, now: datetime) -> None:
    """A person has one item per event, whichever wave or policy comes first."""
    item = draft.item_of.get(line.recipient_id) or draft.item_of.get(None)
    if item is None:
        item = draft.item_of[line.recipient_id] = _new_item(line, draft, now)
        draft.items.append(item)
    elif line.escalation:
        draft.brought_back.add(item.recipient_id)
    if line.escalation:
        item.level, item.escalation = Level.URGENT, True
    _add_cause(item, line)


def _new_item(line: Line, draft: Draft, now: datetime) -> Item:
    return bulk.unsaved(
        Item,
        workspace_id=line.workspace_id,
        event_id=line.event_id,
        recipient_id=line.recipient_id,
        level=draft.event.level,
        count=draft.event.count,
        created_at=now,
    )


def _add_cause(item: Item | None, line: Line) -> None:
    cause = {"policy": line.policy, "name": line.name}
    if item is not None and cause not in item.causes:
        item.causes.append(cause)


def _start_clocks(draft: Draft, setup: Setup, now: datetime) -> None:
    """An escalation's clock starts with its first wave's release, even if none of that got through."""
    for escalation in draft.escalations:
        if not escalation.running and escalation.due_at <= now:
            rule = setup.rules.by_id.get(escalation.rule_id)
            escalation.running, escalation.due_at = True, now + rule.timeout if rule else now
    if draft.escalations:
        show_pending(draft)


def show_pending(draft: Draft) -> None:
    """Each item says when the next escalation that its reader could stop will go."""
    running = [(one.due_at, set(one.first_wave)) for one in draft.escalations if one.running]
    for person, item in draft.item_of.items():
        item.escalates_at = min(
            (at for at, people in running if person is None or person in people), default=None
        )
