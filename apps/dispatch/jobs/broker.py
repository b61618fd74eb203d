"""The broker that carries wake-ups: Redis, or without it this process's memory."""

import hashlib
from functools import cache

from django.conf import settings
from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

TIMEOUT_SECONDS = 2
MAX_WAITING_WAKE_UPS = 100


def queue_name() -> str:
    """A queue for each database, so that installations on one Redis do not take each other's wake-ups."""
    database = settings.DATABASES["default"]
    identity = repr([str(database.get(part) or "") for part in ("HOST", "PORT", "NAME")])
    return f"notifyhub.{hashlib.sha256(identity.encode()).hexdigest()[:16]}"


def broker_answers() -> bool:
    try:
        return not settings.REDIS_URL or bool(_redis(settings.REDIS_URL).ping())
    except RedisError:
        return False


def drop_surplus_wake_ups() -> None:
    """Keep Redis from filling up while no worker runs."""
    if settings.REDIS_URL:
        _redis(settings.REDIS_URL).ltrim(queue_name(), 0, MAX_WAITING_WAKE_UPS - 1)


@cache
def _redis(url: str) -> Redis:
    return Redis.from_url(
        url,
        socket_timeout=TIMEOUT_SECONDS,
        socket_connect_timeout=TIMEOUT_SECONDS,
        retry=Retry(NoBackoff(), retries=1),
    )
