"""The installation at one moment. `/metrics` and the status page both show this, so they cannot disagree."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Min
from django.utils import timezone

from apps.delivery import health
from apps.monitoring.backlog import Backlog, backlog_at, lateness
from apps.monitoring.models import Worker
from apps.rules.models import Escalation
from apps.worker.broker import broker_answers
from apps.worker.jobs import PERIODIC
from apps.worker.models import Job

# A job counts as overdue while it runs, and pruning can take a while.
TIME_FOR_A_JOB = timedelta(hours=1)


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


def _jobs(now: datetime) -> list[JobState]:
    due_at = {job.name: job.owed_since or job.due_at for job in Job.objects.all()}
    return [JobState(job.name, due_at.get(job.name), lateness(due_at.get(job.name), now)) for job in PERIODIC]
