"""A draft: one event and all that a pass through the pipeline does about it, before anything is saved."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from apps.base import bulk
from apps.delivery import transitions
from apps.delivery.models import Hold, Line, Outcome
from apps.events.incoming import Result, Status
from apps.events.levels import Level
from apps.events.models import Event
from apps.events.planning import Intent, Plan, Target, Timer
from apps.events.reasons import Reason
from apps.inbox.models import Item
from apps.rules.models import Escalation


def _is_urgent(intent: Intent, event: Event, resolved: Sequence[Event]) -> bool:
    """An urgent line goes first in its lane, and is retried at least every five minutes.

    A resolve is exactly as urgent as the firing that it ends, whatever its own level. Otherwise it could
    overtake that firing, or be overtaken by the next one, and the receiver would end up with the wrong state.
    Where an escalation told of the firing, the firing counts as urgent.
    """
    if intent.escalation or "escalated" in (intent.params or ()):
        return True
    return any(one.level == Level.URGENT for one in resolved or [event])


# Where a line leads, and in which wave: channel, recipient, address, escalation.
Place = tuple[int | None, int | None, str, bool]


def place_of(line: Line) -> Place:
    return line.channel_id, line.recipient_id, line.address, line.escalation


@dataclass(slots=True)
class Draft:
    """An event and what one pass through the pipeline does about it, none of it saved yet."""

    event: Event
    lines: list[Line] = field(default_factory=list)
    escalations: list[Escalation] = field(default_factory=list)
    # The items that this pass makes.
    items: list[Item] = field(default_factory=list)
    # The stored events that this one closes.
    resolves: list[Event] = field(default_factory=list)

    # What is so already, from this pass or an earlier one: where the event was sent, and who has an item.
    taken: set[Place] = field(default_factory=set)
    item_of: dict[int | None, Item] = field(default_factory=dict)
    # The line that the cap holds for each place. It has not taken that place yet.
    capped: dict[Place, Line] = field(default_factory=dict)
    # Whose item an escalation brings back unread.
    brought_back: set[int | None] = field(default_factory=set)

    def adopt(self, plan: Plan, now: datetime) -> None:
        later = {} if now == self.event.created_at else {"at": now.isoformat()}
        self.event.decisions = [*self.event.decisions, *(one.stored() | later for one in plan.decisions)]
        self.lines += [self._line(intent, now) for intent in plan.intents]
        self.escalations += [self._escalation(timer) for timer in plan.timers]

    def due_lines(self, now: datetime) -> Iterator[Line]:
        """The lines that the release step is to take now."""
        held = (line for line in self.lines if line.hold is Hold.RELEASE)
        return (line for line in held if line.due_at and line.due_at <= now)

    def result(self) -> Result:
        merged = self.event.merged_into is not None
        counts, warnings = (len(self.items), len(self.lines)), tuple(dict.fromkeys(self._warnings()))
        return Result(Status.ACCEPTED, str(self.event.uid), merged, *counts, warnings=warnings)

    def _warnings(self) -> Iterator[str]:
        """An outsider has no inbox, so only the sender can make up for an email that does not go."""
        yield from (
            one["detail"] for one in self.event.decisions if one["reason"] == Reason.TOO_MANY_OUTSIDERS
        )
        if capped := {one.address for one in self.lines if one.reason == Reason.HOURLY_CAP and one.address}:
            who = "One outsider is" if len(capped) == 1 else f"{len(capped)} outsiders are"
            yield f"{who} past a rule's hourly cap, and will not get its email about this event."

    def _line(self, intent: Intent, now: datetime) -> Line:
        """Every line starts out held. Most are released in the same transaction."""
        to = intent.channel
        line = bulk.unsaved(
            Line,
            workspace_id=self.event.workspace_id,
            event_id=self.event.uid,
            policy=intent.policy,
            policy_id=intent.policy_id,
            name=intent.name,
            channel_id=to.channel_id if isinstance(to, Target) else to.id,
            channel_name=to.name,
            lane=to.lane if isinstance(to, Target) else "",
            params=intent.params,
            after_id=intent.after_id,
            recipient_id=intent.recipient_id,
            address=intent.address,
            escalation=intent.escalation,
            urgent=_is_urgent(intent, self.event, self.resolves),
            outcome=Outcome.HELD,
            due_at=intent.due_at or now,
            created_at=now,
        )
        if intent.skip:
            transitions.end(line, Outcome.SKIPPED, now, intent.skip)
        elif isinstance(to, Target) and to.batches:
            transitions.join_batch(line)
        return line

    def _escalation(self, timer: Timer) -> Escalation:
        return bulk.unsaved(
            Escalation,
            workspace_id=self.event.workspace_id,
            event_id=self.event.uid,
            rule_id=timer.rule_id,
            rule_name=timer.name,
            first_wave=list(timer.people),
            running=False,
            due_at=timer.starts_at,
        )
