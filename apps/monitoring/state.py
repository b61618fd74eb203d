"""The installation at one moment. `/metrics` and the status page both show this, so they cannot disagree."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from django.conf import settings
from django.db.models import Count, Min
from django.utils import timezone

from apps.delivery import health
from apps.delivery.models import Lane, Line, Outcome
from apps.monitoring.models import Worker
from apps.rules.models import Escalation
from apps.worker.jobs import PERIODIC
from apps.worker.models import Job
from apps.worker.wakeups import broker_answers

# A lane whose rate slot came longer ago than this is no longer held back by its rate.
MISSED_RATE_SLOT = timedelta(seconds=5)
# A job counts as overdue while it runs, and pruning can take a while.
TIME_FOR_A_JOB = timedelta(hours=1)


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


@dataclass(frozen=True, slots=True)
class JobState:
    name: str
    # None until a worker has come across the job.
    due_at: datetime | None
    overdue: timedelta

    @property
    def is_late(self) -> bool:
        return self.overdue > TIME_FOR_A_JOB


@dataclass(frozen=True, slots=True)
class State:
    running: list[Worker]
    silent: list[Worker]
    backlog: Backlog
    failing_channels: list[health.FailingChannel]
    escalation_delay: timedelta
    jobs: list[JobState]
    # None in an installation without Redis.
    redis_answers: bool | None


def current_state() -> State:
    now = timezone.now()
    workers = list(Worker.objects.order_by("started_at"))
    running = [worker for worker in workers if worker.is_running(now)]
    return State(
        running=running,
        silent=[worker for worker in workers if worker not in running],
        # With no worker, a receiver that was failing is not what the lines wait for.
        backlog=backlog_at(now, health.failing_lanes(now) if running else ()),
        failing_channels=health.failing_channels(now),
        escalation_delay=lateness(Escalation.objects.aggregate(first=Min("due_at"))["first"], now),
        jobs=_jobs(now),
        redis_answers=broker_answers() if settings.REDIS_URL else None,
    )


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


def _jobs(now: datetime) -> list[JobState]:
    due_at = {job.name: job.owed_since or job.due_at for job in Job.objects.all()}
    return [JobState(job.name, due_at.get(job.name), lateness(due_at.get(job.name), now)) for job in PERIODIC]


def lateness(due_at: datetime | None, now: datetime) -> timedelta:
    return now - min(due_at or now, now)
