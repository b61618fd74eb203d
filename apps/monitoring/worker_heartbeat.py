"""A worker's row: written every few seconds while it runs, and deleted when it stops."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from importlib.metadata import version
from uuid import uuid4

from django.conf import settings
from django.db import connection
from django.utils import timezone

from apps.base.background import BackgroundWork
from apps.monitoring.models import Worker

BEAT_SECONDS = 5
# A worker that was killed stays in sight for this long.
SILENT_WORKERS_KEPT = timedelta(hours=1)
VERSION = version("notifyhub")


def this_worker() -> Worker:
    place = {"host": socket.gethostname(), "pid": os.getpid(), "embedded": not settings.REDIS_URL}
    return Worker(id=uuid4(), version=VERSION, started_at=timezone.now(), **place)


def beat(worker: Worker) -> None:
    worker.beat_at = now = timezone.now()
    worker.save()
    if forgotten := Worker.objects.exclude(
        beat_at__range=(now - SILENT_WORKERS_KEPT, now + SILENT_WORKERS_KEPT)
    ):
        forgotten.delete()


@contextmanager
def beating() -> Iterator[None]:
    stopping = threading.Event()
    thread = threading.Thread(target=_beat_until, args=[stopping], name="heartbeat")
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def _beat_until(stopping: threading.Event) -> None:
    worker = this_worker()
    heartbeat = BackgroundWork("heartbeat", lambda: beat(worker))
    while not stopping.is_set():
        heartbeat.run()
        stopping.wait(BEAT_SECONDS)
    BackgroundWork("signing off", Worker.objects.filter(pk=worker.pk).delete).run()
    connection.close()
