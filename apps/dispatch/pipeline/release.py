"""The last gates, passed when a line's time comes. Nothing here writes, sends or reads the clock."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass
from datetime import datetime

from apps.base import bulk
from apps.delivery import transitions
from apps.delivery.models import Hold, Line, Outcome
from apps.delivery.models.line import channel_lane, device_lane
from apps.dispatch.eligibility import why_ineligible
from apps.dispatch.pipeline.caps import Allowances
from apps.dispatch.pipeline.draft import Draft, place_of
from apps.dispatch.setup import Setup
from apps.events.levels import Level
from apps.events.models import Event
from apps.events.planning import IN_APP, PUSH, ChannelFact, Mark, Policy
from apps.events.reasons import Reason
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


# Between these, a place gets an event once a wave. Routes and presets always send.
_ONCE = (Policy.CATALOG, Policy.RULE)


def release(
    drafts: Iterable[Draft], setup: Setup, marks: Mapping[str, Mark], now: datetime
) -> dict[str, Mark]:
    """Send each due line on its way or skip it, and start the clocks. Returns the marks that changed."""
    allowances = Allowances(marks, now)
    for draft in drafts:
        # What was held meets the silences of the time at which it would go.
        silenced = draft.event.silenced or setup.silences.covering(draft.event, now) is not None
        gates = _Gates(draft, setup, allowances, silenced, now)
        for line in list(draft.due_lines(now)):
            gates.let_through(line)
        _start_clocks(draft, setup, now)
    return allowances.changed()


def enqueue(line: Line, channel: ChannelFact, setup: Setup, now: datetime) -> list[Line]:
    """Put the line in its lane. Returns the twins that a person's further devices need."""
    if channel.kind != PUSH:
        transitions.enter_lane(line, channel_lane(channel.id), now)
        return []
    first, *others = setup.facts.devices[line.recipient_id or 0]
    transitions.enter_lane(line, device_lane(first), now)
    return [_twin(line, device_lane(device)) for device in others]


def quiet_until(line: Line, event: Event, setup: Setup, now: datetime) -> datetime | None:
    """The end of the quiet hours that hold the line at that time, if any do."""
    if line.recipient_id is None or line.escalation or event.level == Level.URGENT:
        return None
    return setup.catalog.quiet_until(line.recipient_id, now)


@dataclass(slots=True)
class _Gates:
    draft: Draft
    setup: Setup
    allowances: Allowances
    silenced: bool
    now: datetime

    def let_through(self, line: Line) -> None:
        channel = self.setup.facts.channels.get(line.channel_id or 0)
        if line.lane:
            # It leads past the workspace's channels, to a tool or a bridge, which are checked at the send.
            transitions.enter_lane(line, line.lane, self.now)
        elif channel is None:
            transitions.end(line, Outcome.SKIPPED, self.now, Reason.CHANNEL_GONE)
        elif reason := self._objection(line, channel):
            transitions.end(line, Outcome.SKIPPED, self.now, reason)
            if reason is Reason.CHANNEL_OFF and line.policy in _ONCE:
                # Replay can send it later, and must find only one line for the place.
                self.draft.taken.add(place_of(line))
        elif channel.kind == IN_APP:
            self._take_place(line)
            put_in_inbox(line, self.draft, self.now, read=self._is_hushed(line))
            transitions.end(line, Outcome.DELIVERED, self.now)
        else:
            self._send_or_hold(line, channel)

    def _objection(self, line: Line, channel: ChannelFact) -> Reason | None:
        """The gates, in order. A line that cannot go, or need not, uses none of the person's allowance."""
        barred = self._rule_is_gone(line) or why_ineligible(line, self.draft.event, channel, self.setup)
        if barred and barred is not Reason.CHANNEL_OFF:
            return barred
        if self._is_hushed(line) and channel.kind != IN_APP:
            return Reason.SILENCED
        return self._duplicate(line, channel) or barred

    def _rule_is_gone(self, line: Line) -> Reason | None:
        """A rule settles what it holds when it goes. This catches a line that was being written just then."""
        if line.policy != Policy.RULE or line.follows:
            return None
        rule = self.setup.rules.by_id.get(line.policy_id or 0)
        return Reason.RULE_GONE if rule is None else None if rule.enabled else Reason.RULE_OFF

    def _is_hushed(self, line: Line) -> bool:
        """A resolve's line is as loud as the first event was, whatever silence holds now."""
        return line.params["silently"] if line.params and line.follows else self.silenced

    def _duplicate(self, line: Line, channel: ChannelFact) -> Reason | None:
        taken = self.draft.taken
        in_everyones_inbox = channel.kind == IN_APP and (channel.id, None, "", line.escalation) in taken
        if line.policy not in _ONCE or not (in_everyones_inbox or place_of(line) in taken):
            return None
        if channel.kind == IN_APP:
            add_cause(line, self.draft)
        return Reason.DUPLICATE

    def _send_or_hold(self, line: Line, channel: ChannelFact) -> None:
        """What waits for quiet hours disturbs nobody, so it uses none of the allowance."""
        if morning := quiet_until(line, self.draft.event, self.setup, self.now):
            self._take_place(line)
            transitions.hold_for_summary(line, Hold.QUIET_HOURS, morning)
        elif self.allowances.admit(line):
            self._take_place(line)
            self.draft.lines += enqueue(line, channel, self.setup, self.now)
        elif line.recipient_id is None:
            # An outsider has no inbox, so nothing could say what they have yet to read.
            transitions.end(line, Outcome.SKIPPED, self.now, Reason.HOURLY_CAP)
        elif self.draft.capped.setdefault(place_of(line), line) is line:
            transitions.hold_for_summary(line, Hold.HOURLY_CAP, self.allowances.next_summary(line))
        else:
            transitions.end(line, Outcome.SKIPPED, self.now, Reason.DUPLICATE)

    def _take_place(self, line: Line) -> None:
        """A line that the cap holds gives way to one that has room in another allowance."""
        if line.policy in _ONCE:
            self.draft.taken.add(place_of(line))
            if capped := self.draft.capped.pop(place_of(line), None):
                transitions.end(capped, Outcome.SKIPPED, self.now, Reason.DUPLICATE)


def _twin(line: Line, lane: str) -> Line:
    """Each device has a line of its own, so that they fail and are retried apart."""
    twin = copy(line)
    twin.pk, twin.lane = None, lane
    return twin


def _start_clocks(draft: Draft, setup: Setup, now: datetime) -> None:
    """An escalation's clock starts with its first wave's release, even if none of that got through."""
    for escalation in draft.escalations:
        if not escalation.running and escalation.due_at <= now:
            rule = setup.rules.by_id.get(escalation.rule_id)
            escalation.running, escalation.due_at = True, now + rule.timeout if rule else now
    if draft.escalations:
        show_pending(draft)
