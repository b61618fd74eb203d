"""Turns "work is due" into Celery tasks, on a thread of its own so that no request waits for the broker."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any

from django.conf import settings
from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from apps.base.background import ErrorBoundary
from apps.base.database import name_on_redis
from apps.base.wake import Work

# The first wake-up goes at once. Those that follow within this time go as one.
GAP_SECONDS = 0.02
# At this many a second the courier finds new lines whenever it records results, and a task is mere cost.
BUSY_PER_SECOND = 75
BUSY_GAP_SECONDS = 0.1
REST_AFTER_FAILURE_SECONDS = 1


class Waker:
    def __init__(self, send: Callable[[Work], None]) -> None:
        self.worker_is_here = False
        self._send = send
        self._wanted: Counter[Work] = Counter()
        self._change = threading.Condition()
        self._thread: threading.Thread | None = None
        self._boundary = ErrorBoundary("Waking the workers")

    def wake(self, work: Work, **_: Any) -> None:
        if not (self.worker_is_here or settings.REDIS_URL):
            return  # No other process hears this one's memory. The server's sweep finds the work.
        with self._change:
            self._wanted[work] += 1
            self._change.notify()
            if not (self._thread and self._thread.is_alive()):  # A fork leaves threads behind.
                self._thread = threading.Thread(target=self._run, name="waker", daemon=True)
                self._thread.start()

    def _run(self) -> None:
        gap = GAP_SECONDS
        while True:
            wanted = self._take_wanted()
            with self._boundary:
                for work in wanted:
                    self._send(work)
            gap = BUSY_GAP_SECONDS if wanted[Work.DELIVER] > BUSY_PER_SECOND * gap else GAP_SECONDS
            time.sleep(REST_AFTER_FAILURE_SECONDS if self._boundary.failing else gap)

    def _take_wanted(self) -> Counter[Work]:
        with self._change:
            self._change.wait_for(lambda: self._wanted)
            wanted, self._wanted = self._wanted, Counter()
        return wanted


def _send_task(work: Work) -> None:
    # Imported on use, so that a command that wakes nobody does not load Celery and the senders.

    from apps.worker.drains import drain

    drain.delay(work.value)
    drop_surplus_wake_ups()


waker = Waker(_send_task)


TIMEOUT_SECONDS = 2
MAX_WAITING_WAKE_UPS = 100


def broker_answers() -> bool:
    try:
        return not settings.REDIS_URL or bool(_redis(settings.REDIS_URL).ping())
    except RedisError:
        return False


def drop_surplus_wake_ups() -> None:
    """Keep Redis from filling up while no worker runs."""
    if settings.REDIS_URL:
        _redis(settings.REDIS_URL).ltrim(name_on_redis(), 0, MAX_WAITING_WAKE_UPS - 1)


@cache
def _redis(url: str) -> Redis:
    return Redis.from_url(
        url,
        socket_timeout=TIMEOUT_SECONDS,
        socket_connect_timeout=TIMEOUT_SECONDS,
        retry=Retry(NoBackoff(), retries=1),
    )
