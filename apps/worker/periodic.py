"""Jobs that come round by the clock. Each is a row that any worker may lease, so no process is special."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import connection
from django.db.models import Value
from django.db.models.functions import Coalesce, Least
from django.utils import timezone

from apps.base.background import ErrorBoundary
from apps.base.clock import ahead_of
from apps.worker.models import Job

LONGEST_LEASE = timedelta(minutes=15)


@dataclass(frozen=True, slots=True)
class Periodic:
    name: str
    function: Callable[[datetime], object]
    every: timedelta

    def is_due(self, due_at: datetime, now: datetime) -> bool:
        """A time that is more than one period away was set by a clock that has since been put back."""
        return not now < due_at <= ahead_of(now) + self.every

    def lease_end(self, start: datetime) -> datetime:
        """When a run that failed, or whose worker died, is tried again."""
        return start + min(self.every, LONGEST_LEASE)


def start_due(jobs: Sequence[Periodic]) -> None:
    now = timezone.now()
    for job in lease_due(jobs, now):
        threading.Thread(target=_run_on_own_thread, args=(job, now), name=job.name, daemon=True).start()


def lease_due(jobs: Sequence[Periodic], now: datetime) -> list[Periodic]:
    due_at = dict(Job.objects.values_list("name", "due_at"))
    if new := [Job(name=job.name, due_at=now) for job in jobs if job.name not in due_at]:
        Job.objects.bulk_create(new, ignore_conflicts=True)
    return [job for job in jobs if job.is_due(due_at.get(job.name, now), now) and _lease(job, now)]


def run_leased(job: Periodic, start: datetime) -> None:
    job.function(start)
    # The lease's end is also its token: a worker that has taken over since has written another.
    leased = Job.objects.filter(name=job.name, due_at=job.lease_end(start))
    leased.update(due_at=start + job.every, owed_since=None)


def _lease(job: Periodic, now: datetime) -> bool:
    due = Job.objects.filter(name=job.name).exclude(due_at__gt=now, due_at__lte=ahead_of(now) + job.every)
    owed_since = Least(Coalesce("owed_since", "due_at"), Value(now))
    return due.update(due_at=job.lease_end(now), owed_since=owed_since) == 1


def _run_on_own_thread(job: Periodic, start: datetime) -> None:
    with ErrorBoundary(f"The job {job.name!r}"):
        run_leased(job, start)
    connection.close()
