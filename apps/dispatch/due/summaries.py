"""Sending what quiet hours and the cap have held. What is still unread goes as one message to each place."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from apps.base.wake import Work, wake
from apps.delivery import bundles, ordering, transitions
from apps.delivery.counting import count_ended
from apps.delivery.models import Hold, Line, Outcome, held_for
from apps.dispatch.due.batches import process_in_batches
from apps.dispatch.eligibility import why_ineligible
from apps.dispatch.marks import lock_marks, save_marks
from apps.dispatch.pipeline.caps import Allowances, cap_key
from apps.dispatch.pipeline.release import enqueue, quiet_until
from apps.dispatch.pipeline.resolving import as_firing, open_key
from apps.dispatch.setup import Setup
from apps.events.models import Event
from apps.events.reasons import Reason
from apps.inbox.models import Item, Receipt

# An open trouble's key, and the channel and person that have been told of it.
Told = tuple[UUID | None, int | None, int | None]


def send_summaries() -> None:
    due = _due(timezone.now()).order_by("due_at", "pk")
    process_in_batches(due.values_list("workspace", "recipient"), _sum_up, "person")


def _due(now: datetime) -> QuerySet[Line]:
    return Line.objects.filter(held_for(Hold.QUIET_HOURS, Hold.HOURLY_CAP), due_at__lte=now)


def _sum_up(people: Sequence[int], setup: Setup) -> None:
    """The lines leave `held` and are bundled in one transaction, so it happens once, whatever is killed."""
    now = timezone.now()
    lines, events = _lock(_due(now).filter(workspace=setup.facts.workspace_id, recipient__in=people))
    troubles = _troubles_ended_by(events.values(), setup)
    gates = _Gates(setup, _read(events, people), troubles, _told_of(troubles.values(), people), now)
    # Resolves come last, so that they see whether their trouble's return is in this very summary.
    in_order = sorted(lines, key=lambda line: line.follows)
    twins = _let_through(in_order, events, gates)
    Line.objects.bulk_create(twins)
    lines += twins
    ordering.order_resolves([line for line in lines if line.after_id])
    _bundle([line for line in lines if line.outcome == Outcome.SENDING])
    transitions.save(lines)
    count_ended(lines)
    wake(Work.DELIVER)


def _let_through(lines: Sequence[Line], events: Mapping[UUID, Event], gates: "_Gates") -> list[Line]:
    """Pass the lines through the gates, and keep each allowance's urgent summaries five minutes apart."""
    urgent = (line for line in lines if line.urgent and line.hold is Hold.HOURLY_CAP)
    keys = {line: key for line in urgent if (key := cap_key(line))}
    allowances = Allowances(lock_marks(set(keys.values())), gates.now)
    twins = []
    for line in lines:
        if line in keys and (later := allowances.put_off_urgent_summary(keys[line])):
            transitions.reschedule(line, later)
        else:
            twins += gates.let_through(line, events[line.event_id])
    for key in {key for line, key in keys.items() if line.outcome == Outcome.SENDING}:
        allowances.note_urgent_summary(key)
    save_marks(allowances.changed())
    return twins


@dataclass(frozen=True, slots=True)
class _Gates:
    setup: Setup
    # By event and person or, for a shared item, None.
    read: Mapping[tuple[UUID, int | None], Item]
    # By each resolve's uid, the key of the trouble that it ended.
    troubles: Mapping[UUID, UUID]
    told: set[Told]
    now: datetime

    def let_through(self, line: Line, event: Event) -> list[Line]:
        """Returns the twins that further devices need."""
        channel = self.setup.facts.channels[line.channel_id or 0]
        if morning := quiet_until(line, event, self.setup, self.now):
            transitions.hold_for_summary(line, Hold.QUIET_HOURS, morning)
        elif reason := self._needless(line, event) or why_ineligible(line, event, channel, self.setup):
            transitions.end(line, Outcome.SKIPPED, self.now, reason)
        else:
            self.told.add((event.open_key, line.channel_id, line.recipient_id))
            return enqueue(line, channel, self.setup, self.now)
        return []

    def _needless(self, line: Line, event: Event) -> Reason | None:
        if self._is_read(line):
            return Reason.ALREADY_READ
        if not line.follows:
            return Reason.SILENCED if self.setup.silences.covering(event, self.now) else None
        trouble = self.troubles.get(event.uid)
        returned = trouble and (trouble, line.channel_id, line.recipient_id) in self.told
        return Reason.RETURNED if returned else None

    def _is_read(self, line: Line) -> bool:
        """A line without an item is unread. An escalation must have been read as one, and by its person."""
        item = self.read.get((line.event_id, line.recipient_id)) or self.read.get((line.event_id, None))
        if item is None or not line.escalation:
            return item is not None
        return item.escalation and line.recipient_id in (item.recipient_id, item.read_by_id)


def _lock(held: QuerySet[Line]) -> tuple[list[Line], dict[UUID, Event]]:
    """The events come first, so a resolve finds their lines all held or all on their way."""
    theirs = Event.objects.filter(uid__in=held.values("event")).defer("body", "decisions").order_by("uid")
    events = {event.uid: event for event in theirs.select_for_update(no_key=True)}
    # A held resolve becomes one line for each device here. If a line ahead of it ended meanwhile, its worker
    # would not see those new lines and so would not unblock them. Locking the lines ahead makes it wait.
    ahead = {pk for line in held.filter(after_id__isnull=False).only("params") for pk in line.behind}
    list(Line.objects.filter(pk__in=ahead).order_by("pk").select_for_update(no_key=True).values("pk"))
    return list(held.filter(event__in=list(events)).order_by("pk").select_for_update()), events


def _read(uids: Collection[UUID], people: Sequence[int]) -> dict[tuple[UUID, int | None], Item]:
    """The items that have been read, under any profile."""
    items = Item.objects.filter(Q(recipient=None) | Q(recipient__in=people), event__in=list(uids))
    read = items.filter(Q(unread=False) | Exists(Receipt.objects.filter(item=OuterRef("pk"))))
    columns = ("event", "recipient", "escalation", "read_by")
    return {(item.event_id, item.recipient_id): item for item in read.only(*columns)}


def _troubles_ended_by(events: Iterable[Event], setup: Setup) -> dict[UUID, UUID]:
    return {event.uid: open_key(first) for event in events if (first := as_firing(event, setup.catalog))}


def _told_of(troubles: Collection[UUID], people: Sequence[int]) -> set[Told]:
    """Where word has gone out that one of these troubles is open again."""
    lines = Line.objects.filter(event__open_key__in=list(troubles), recipient__in=people)
    sent = lines.filter(outcome__in=(Outcome.SENDING, Outcome.DELIVERED))
    return set(sent.values_list("event__open_key", "channel", "recipient"))


def _bundle(lines: Sequence[Line]) -> None:
    """Resolves that wait for an earlier message are bundled apart, so that they hold up nothing else."""
    ahead = Line.objects.filter(pk__in={pk for line in lines if line.after_id for pk in line.behind})
    under_way = ahead.filter(outcome=Outcome.SENDING).values_list("pk", "lead_id")
    message_of = {pk: lead_id or pk for pk, lead_id in under_way}
    by_message = defaultdict(list)
    for line in lines:
        waits_for = frozenset(message_of.get(pk) for pk in line.behind if line.after_id)
        by_message[line.recipient_id, line.lane, waits_for].append(line)
    for together in by_message.values():
        for start in range(0, len(together), bundles.MOST_LINES):
            bundles.bundle_in_memory(together[start : start + bundles.MOST_LINES])
