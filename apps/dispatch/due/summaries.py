"""Sends summaries of the lines that quiet hours and the hourly cap have held.

When a person's held lines are due, those that are still unread are bundled into one message for each channel
or device.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from apps.base import bulk
from apps.base.wake import Work, wake
from apps.delivery import bundles, transitions
from apps.delivery.counting import count_ended
from apps.delivery.models import Hold, Line, Outcome, Word, held_for
from apps.delivery.ordering import threads
from apps.dispatch.due.batches import process_in_batches
from apps.dispatch.eligibility import why_ineligible
from apps.dispatch.marks import lock_marks, save_marks
from apps.dispatch.pipeline.alert_rows import lock_alerts
from apps.dispatch.pipeline.caps import Allowances, cap_key
from apps.dispatch.pipeline.draft import LiveAlert
from apps.dispatch.pipeline.release import enqueue, quiet_until
from apps.dispatch.setup import Setup
from apps.events.models import Alert, Event
from apps.events.reasons import Reason
from apps.inbox.models import Item, Receipt


def send_summaries() -> None:
    due = _due(timezone.now()).order_by("due_at", "pk")
    process_in_batches(due.values_list("workspace", "recipient"), _summarize, "person")


def _due(now: datetime) -> QuerySet[Line]:
    return Line.objects.filter(held_for(Hold.QUIET_HOURS, Hold.HOURLY_CAP), due_at__lte=now)


def _summarize(people: Sequence[int], setup: Setup) -> None:
    """Release and bundle the lines in one transaction, so that a crash cannot send a summary twice."""
    now = timezone.now()
    held = _due(now).filter(workspace=setup.facts.workspace_id, recipient__in=people)
    alerts = lock_alerts(Alert.objects.filter(pk__in=held.values("event__alert")))
    lines, events = _lock(held)
    ending = {line.thread for line in lines if line.word == Word.END}
    gates = _SummaryGates(setup, _read_items(events, people), alerts, ending, now)
    copies = _release_lines(lines, events, gates)
    Line.objects.bulk_create(copies)
    lines += copies
    _bundle([line for line in lines if line.outcome == Outcome.SENDING], now)
    transitions.save(lines)
    bulk.update(
        [live.row for live in alerts.values() if live.row.silence_id], "silence_id", "latest_uid", "title"
    )
    count_ended(lines)
    wake(Work.DELIVER)


def _release_lines(lines: Sequence[Line], events: Mapping[UUID, Event], gates: "_SummaryGates") -> list[Line]:
    """Pass the lines through the gates. Returns the copies of push lines for further devices.

    An urgent line is postponed instead if its allowance had an urgent summary in the last five minutes.
    """
    urgent = (line for line in lines if line.urgent and line.hold is Hold.HOURLY_CAP)
    keys = {line: key for line in urgent if (key := cap_key(line))}
    allowances = Allowances(lock_marks(set(keys.values())), gates.now)
    copies = []
    for line in lines:
        if line in keys and (due_at := allowances.postpone_urgent_summary(keys[line])):
            transitions.reschedule(line, due_at)
        else:
            copies += gates.release_line(line, events[line.event_id])
    threads.skip_overtaken_ends([*lines, *copies], gates.now)
    for key in {key for line, key in keys.items() if line.outcome == Outcome.SENDING}:
        allowances.note_urgent_summary(key)
    save_marks(allowances.changed())
    return [line for line in copies if line.outcome == Outcome.SENDING]


@dataclass(frozen=True, slots=True)
class _SummaryGates:
    """The checks on a line whose summary is due, since much can have changed while it was held.

    In order: quiet hours hold it again; it is skipped if it has been read, is silenced, or may not reach
    its reader; otherwise it is queued.
    """

    setup: Setup
    # The items that have been read, by event and person. The person is None for a shared item.
    read: Mapping[tuple[UUID, int | None], Item]
    # The alerts of the lines' events, by id.
    alerts: Mapping[UUID | None, LiveAlert]
    # The threads that have an end among the lines.
    ending: set[int | None]
    now: datetime

    def release_line(self, line: Line, event: Event) -> list[Line]:
        """Hold, skip or queue the line. Returns its copies for further devices."""
        channel = self.setup.facts.channels[line.channel_id or 0]
        if quiet_end := quiet_until(line, event, self.setup, self.now):
            transitions.hold_for_summary(line, Hold.QUIET_HOURS, quiet_end)
        elif reason := self._why_needless(line, event) or why_ineligible(line, event, channel, self.setup):
            transitions.end(line, Outcome.SKIPPED, self.now, reason)
        else:
            return enqueue(line, channel, self.setup, self.now)
        return []

    def _why_needless(self, line: Line, event: Event) -> Reason | None:
        # Where the start was sent, the end is too, or the start would stay the last word there.
        if line.follows:
            return None
        # Likewise a start that follows an end goes even if it has been read, and takes the place of that end.
        if self._is_read(line) and not (line.word == Word.START and line.thread in self.ending):
            return Reason.ALREADY_READ
        live = self.alerts.get(event.alert_id)
        if not (silence := self.setup.silences.covering(event, self.now)):
            return None
        if live and not live.row.is_resolved and live.row.name == event.name:
            live.withhold(event, silence.pk)
        return Reason.SILENCED

    def _is_read(self, line: Line) -> bool:
        """Whether the line's item has been read. A line without an item counts as unread.

        An escalation's line asks for more: the item must show the escalation, and this very person must have
        read it.
        """
        item = self.read.get((line.event_id, line.recipient_id)) or self.read.get((line.event_id, None))
        if item is None or line.step == 0:
            return item is not None
        return item.is_escalation and line.recipient_id in (item.recipient_id, item.read_by_id)


def _lock(held: QuerySet[Line]) -> tuple[list[Line], dict[UUID, Event]]:
    """Lock the held lines and their events, and return both.

    The events are locked first, as a resolve locks them. A resolve then finds its firing's lines either all
    still held or all being sent.
    """
    theirs = Event.objects.filter(uid__in=held.values("event")).defer("body", "decisions").order_by("uid")
    events = {event.uid: event for event in theirs.select_for_update(no_key=True)}
    return list(held.filter(event__in=list(events)).order_by("pk").select_for_update()), events


def _read_items(uids: Collection[UUID], people: Sequence[int]) -> dict[tuple[UUID, int | None], Item]:
    """The items that have been read, under any profile."""
    items = Item.objects.filter(Q(recipient=None) | Q(recipient__in=people), event__in=list(uids))
    read = items.filter(Q(unread=False) | Exists(Receipt.objects.filter(item=OuterRef("pk"))))
    columns = ("event", "recipient", "is_escalation", "read_by")
    return {(item.event_id, item.recipient_id): item for item in read.only(*columns)}


def _bundle(lines: Sequence[Line], now: datetime) -> None:
    """Bundle the lines into one message for each person and lane.

    Those that must wait for an earlier message get a bundle of their own, so that the rest need not wait.
    """
    awaited = threads.order(lines, now)
    by_message = defaultdict(list)
    for line in lines:
        by_message[line.recipient_id, line.lane, awaited.get(line.pk)].append(line)
    for together in by_message.values():
        for start in range(0, len(together), bundles.MOST_LINES):
            bundles.bundle_in_memory(together[start : start + bundles.MOST_LINES])
