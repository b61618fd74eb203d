"""A worker: Celery for the wake-ups, and beside it the sweep, which needs no broker."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from celery.worker import state

from apps.monitoring.heartbeat import beating
from apps.worker.sweep import sweeping
from apps.worker.tasks import app
from apps.worker.waking import waker


@contextmanager
def working(concurrency: int = 4) -> Iterator[None]:
    """Work in the background, and on leaving finish the sends that are under way."""
    worker = _celery_worker(concurrency)
    with beating(), sweeping():
        threading.Thread(target=worker.start, name="celery", daemon=True).start()
        waker.worker_is_here = True
        try:
            yield
        finally:
            waker.worker_is_here = False
            state.should_stop = os.EX_OK  # type: ignore[assignment]


def _celery_worker(concurrency: int) -> Any:
    return app.WorkController(
        pool_cls="threads",
        concurrency=concurrency,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )
