"""The broker that carries wake-ups: Redis, or without it this process's memory."""

from functools import cache

from django.conf import settings
from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from apps.base.installation import name_on_redis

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
