"""Celery's one task: a wake-up. The work itself is rows, so the task has no payload, result or retry."""

import ssl

from celery import Celery
from django.conf import settings

from apps.base.installation import name_on_redis
from apps.base.wake import Work
from apps.worker.broker import TIMEOUT_SECONDS
from apps.worker.sweep import drains

_REDIS_OPTIONS = {"socket_connect_timeout": TIMEOUT_SECONDS, "socket_timeout": 10, "max_retries": 0}
_MEMORY_OPTIONS = {"polling_interval": 0.01}

# Celery's Django fixup is left out: it would put the working directory on the import path.
app = Celery("notifyhub", fixups=[])
app.conf.update(
    broker_url=settings.REDIS_URL or "memory://localhost",
    broker_transport_options=_REDIS_OPTIONS if settings.REDIS_URL else _MEMORY_OPTIONS,
    broker_use_ssl=settings.REDIS_URL.startswith("rediss:") and {"ssl_cert_reqs": ssl.CERT_REQUIRED},
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_default_queue=name_on_redis(),
    task_ignore_result=True,
    task_publish_retry=False,
    worker_enable_remote_control=False,
    # With a limit, the thread pool's acknowledgements wait a second or two for the consumer's next poll.
    worker_prefetch_multiplier=0,
)


@app.task(name="notifyhub.drain")
def drain(work: str) -> None:
    drains[Work(work)].run()
