"""What waits, and what for. It reads indexes of waiting work alone, so the ledger's size does not matter."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from django.db.models import Count, Min

from apps.delivery.models import Lane, Line, Outcome

# A lane whose rate slot came longer ago than this is no longer held back by its rate.
MISSED_RATE_SLOT = timedelta(seconds=5)


class Cause(StrEnum):
    """What a due line waits for."""

    WORKER = "worker"
    RECEIVER = "receiver"
    PAUSE = "pause"
    RATE = "rate"


@dataclass(frozen=True, slots=True)
class Queue:
    """The lines of one lane. While all are being tried or wait for a retry, there is no cause or delay."""

    lane: str
    lines: int
    cause: Cause | None = None
    delay: timedelta = timedelta(0)
    paused_until: datetime | None = None


@dataclass(frozen=True, slots=True)
class Backlog:
    # By outcome.
    lines: dict[str, int]
    queues: list[Queue]
    # How late the release of held lines, or the start of a run, is.
    unreleased: timedelta

    def delay(self, cause: Cause) -> timedelta:
        delays = [queue.delay for queue in self.queues if queue.cause is cause]
        return max([*delays, self.unreleased if cause is Cause.WORKER else timedelta(0)])


def backlog_at(now: datetime, failing: Collection[str]) -> Backlog:
    """`failing` has the lanes whose receivers the workers have found failing."""
    sending = Line.objects.filter(outcome=Outcome.SENDING).values_list("lane")
    heads = list(sending.annotate(lines=Count("*"), first=Min("due_at")))
    brakes = Lane.objects.in_bulk([lane for lane, _, _ in heads])
    queues = [
        _queue(brakes.get(lane) or Lane(key=lane), lines, first, lane in failing, now)
        for lane, lines, first in heads
        if lane  # Riders have none.
    ]
    (held, first_held), (batching, first_batching) = _waiting(Outcome.HELD), _waiting(Outcome.BATCHING)
    counts = {Outcome.HELD: held, Outcome.BATCHING: batching, Outcome.SENDING: sum(n for _, n, _ in heads)}
    unreleased = max(lateness(first_held, now), lateness(first_batching, now))
    return Backlog({outcome.value: lines for outcome, lines in counts.items()}, queues, unreleased)


def lateness(due_at: datetime | None, now: datetime) -> timedelta:
    return now - min(due_at or now, now)


def _waiting(outcome: Outcome) -> tuple[int, datetime | None]:
    found = Line.objects.filter(outcome=outcome).aggregate(lines=Count("*"), first=Min("due_at"))
    return found["lines"], found["first"]


def _queue(lane: Lane, lines: int, first: datetime | None, failing: bool, now: datetime) -> Queue:
    if lane.paused_until and lane.paused_until > now:
        return Queue(lane.key, lines, Cause.PAUSE, lateness(first, now), lane.paused_until)
    if first is None or first > now:
        return Queue(lane.key, lines)
    if failing:
        return Queue(lane.key, lines, Cause.RECEIVER, now - first)
    if lane.next_send_at and lane.next_send_at > now - MISSED_RATE_SLOT:
        return Queue(lane.key, lines, Cause.RATE, now - first)
    # A worker is to blame only since the lane has been open.
    opened_at = max(filter(None, [first, lane.paused_until, lane.next_send_at]))
    return Queue(lane.key, lines, Cause.WORKER, now - opened_at)
