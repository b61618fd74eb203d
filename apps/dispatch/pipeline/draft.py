"""The `Draft`, which the pipeline's steps hand to one another."""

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

# A line's channel, recipient, address and step. The catalog and the rules together send an event to each
# place only once.
Place = tuple[int | None, int | None, str, int]


def place_of(line: Line) -> Place:
    return line.channel_id, line.recipient_id, line.address, line.step


@dataclass(slots=True)
class Draft:
    """An event and what is to be done about it, none of it saved yet.

    Classify makes the draft of a new event. When more falls due for a stored event, `load_drafts` makes one
    from its rows.
    """

    event: Event
    lines: list[Line] = field(default_factory=list)
    escalations: list[Escalation] = field(default_factory=list)
    # The new inbox items.
    items: list[Item] = field(default_factory=list)
    # If the event is a resolve, the stored firings that it closes.
    resolves: list[Event] = field(default_factory=list)

    # The places that the event has gone to, now or earlier. Another line to one of them is a duplicate.
    taken: set[Place] = field(default_factory=set)
    # The event's items, new or stored, by recipient. The key None has the item that everyone shares.
    item_of: dict[int | None, Item] = field(default_factory=dict)
    # The lines that the hourly cap holds. Their places are not taken yet, because another policy's line may
    # have room in its own allowance and go at once.
    capped: dict[Place, Line] = field(default_factory=dict)
    # The recipients whose item an escalation makes unread again.
    brought_back: set[int | None] = field(default_factory=set)

    def add_plan(self, plan: Plan, now: datetime) -> None:
        # A decision records its time only if it was made after the event arrived.
        when = {} if now == self.event.created_at else {"at": now.isoformat()}
        self.event.decisions = [*self.event.decisions, *(one.stored() | when for one in plan.decisions)]
        self.lines += [self._new_line(intent, now) for intent in plan.intents]
        self.escalations += [self._new_escalation(timer) for timer in plan.timers]

    def due_lines(self, now: datetime) -> Iterator[Line]:
        """The lines that wait for the release step and are due."""
        held = (line for line in self.lines if line.hold is Hold.RELEASE)
        return (line for line in held if line.due_at and line.due_at <= now)

    def result(self) -> Result:
        """What the sender is told about the event."""
        merged = self.event.merged_into is not None
        counts, warnings = (len(self.items), len(self.lines)), tuple(dict.fromkeys(self._warnings()))
        return Result(Status.ACCEPTED, str(self.event.uid), merged, *counts, warnings=warnings)

    def _warnings(self) -> Iterator[str]:
        """Say which outsiders will not get their email.

        An outsider is someone whom a rule mails and who is not a member. They have no inbox to find the event
        in, so only the sender can make up for the email.
        """
        yield from (
            one["detail"] for one in self.event.decisions if one["reason"] == Reason.TOO_MANY_OUTSIDERS
        )
        if capped := {one.address for one in self.lines if one.reason == Reason.HOURLY_CAP and one.address}:
            who = "One outsider is" if len(capped) == 1 else f"{len(capped)} outsiders are"
            yield f"{who} past a rule's hourly cap, and will not get its email about this event."

    def _new_line(self, intent: Intent, now: datetime) -> Line:
        """Every line starts out held. The release step takes most of them in the same transaction."""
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
            step=intent.step,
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

    def _new_escalation(self, timer: Timer) -> Escalation:
        return bulk.unsaved(
            Escalation,
            workspace_id=self.event.workspace_id,
            event_id=self.event.uid,
            rule_id=timer.rule_id,
            rule_name=timer.name,
            recipient_ids=list(timer.people),
            running=False,
            due_at=timer.starts_at,
        )


def _is_urgent(intent: Intent, event: Event, resolved: Sequence[Event]) -> bool:
    """Whether the line goes first in its lane and is retried at least every five minutes.

    A resolve is exactly as urgent as the firing that it ends, whatever its own level. Otherwise it could
    overtake that firing, or be overtaken by the next one, and the receiver would end up with the wrong state.
    A firing counts as urgent in a place that heard of it through an escalation.
    """
    if intent.step > 0 or "escalated" in (intent.params or ()):
        return True
    return any(one.level == Level.URGENT for one in resolved or [event])
