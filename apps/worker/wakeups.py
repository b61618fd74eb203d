"""Sends wake-ups to the workers through Celery's broker: Redis or, without it, this process's memory.

An app asks for one with `apps.base.wake.wake`, and `drains.py` receives it.
"""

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

# The first wake-up is sent at once. Those of the same kind that follow within this time are sent as one.
GAP_SECONDS = 0.02
# Above this rate of wake-ups the courier is never idle, and finds new lines whenever it records results.
# Wake-ups are then mostly overhead, so the gap grows.
BUSY_PER_SECOND = 75
BUSY_GAP_SECONDS = 0.1
REST_AFTER_FAILURE_SECONDS = 1

TIMEOUT_SECONDS = 2
MAX_WAITING_WAKE_UPS = 100


class Waker:
    """Sends wake-ups from a thread of its own, so that no request waits for the broker."""

    def __init__(self, send: Callable[[Work], None]) -> None:
        self.worker_is_here = False
        self._send = send
        self._wanted: Counter[Work] = Counter()
        self._change = threading.Condition()
        self._thread: threading.Thread | None = None
        self._boundary = ErrorBoundary("Waking the workers")

    def wake(self, work: Work, **_: Any) -> None:
        if not (self.worker_is_here or settings.REDIS_URL):
            # Without Redis a wake-up cannot reach another process. The server's sweep will find the work.
            return
        with self._change:
            self._wanted[work] += 1
            self._change.notify()
            # A forked process does not inherit the thread, and must start its own.
            if not (self._thread and self._thread.is_alive()):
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


def broker_answers() -> bool:
    try:
        return not settings.REDIS_URL or bool(_redis(settings.REDIS_URL).ping())
    except RedisError:
        return False


def _send_task(work: Work) -> None:
    # Imported on use, so that a command that wakes nobody does not load Celery.
    from apps.worker.drains import drain

    drain.delay(work.value)
    _drop_surplus_wake_ups()


def _drop_surplus_wake_ups() -> None:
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


waker = Waker(_send_task)
