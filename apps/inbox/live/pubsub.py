"""How a nudge gets from the process that wrote to the processes that hold streams."""

import asyncio
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from django.conf import settings
from redis import Redis, RedisError
from redis import asyncio as async_redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from apps.base.installation import name_on_redis

Topics = frozenset[str]
Hear = Callable[[Topics], None]

# Every stream has this topic. It is heard whenever nudges may have been missed.
EVERYONE: Topics = frozenset({"everyone"})
TROUBLES = (RedisError, OSError)

TIMEOUT_SECONDS = 2
PING_SECONDS = 10
RECONNECT_SECONDS = 0.5
LOOK_SECONDS = 0.25


def topics_of(people: Iterable[int], workspaces: Iterable[int]) -> Topics:
    return frozenset([*(f"p{person}" for person in people), *(f"w{workspace}" for workspace in workspaces)])


class OverRedis:
    def __init__(self, url: str) -> None:
        self._url = url
        self._channel = f"{name_on_redis()}.nudges"
        self._timeouts = {"socket_timeout": TIMEOUT_SECONDS, "socket_connect_timeout": TIMEOUT_SECONDS}
        self._redis = Redis.from_url(url, retry=Retry(NoBackoff(), retries=1), **self._timeouts)

    def send(self, topics: Topics) -> None:
        self._redis.publish(self._channel, " ".join(topics))

    async def listen(self, hear: Hear) -> None:
        while True:
            with suppress(*TROUBLES):
                await self._listen_until_cut_off(hear)
            await asyncio.sleep(RECONNECT_SECONDS)

    async def _listen_until_cut_off(self, hear: Hear) -> None:
        async with async_redis.from_url(self._url, **self._timeouts) as redis, redis.pubsub() as subscription:
            await subscription.subscribe(self._channel)
            while message := await _next_message(subscription):
                if message["type"] == "subscribe":
                    hear(EVERYONE)
                elif message["type"] == "message":
                    hear(frozenset(message["data"].decode(errors="replace").split()))


async def _next_message(subscription: async_redis.client.PubSub) -> dict | None:
    """None if Redis has fallen silent without closing the connection."""
    if message := await subscription.get_message(timeout=PING_SECONDS):
        return message
    await subscription.ping()
    return await subscription.get_message(timeout=TIMEOUT_SECONDS)


class OnThisMachine:
    """Without Redis there is one server. Another process rewrites a file, and the server nudges everyone."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._hear: Callable[[Topics], object] | None = None

    def send(self, topics: Topics) -> None:
        if hear := self._hear:
            hear(topics)
        else:
            self._file.write_text(uuid.uuid4().hex)

    async def listen(self, hear: Hear) -> None:
        loop = asyncio.get_running_loop()
        self._hear = lambda topics: loop.call_soon_threadsafe(hear, topics)
        try:
            await self._watch_file(hear)
        finally:
            self._hear = None

    async def _watch_file(self, hear: Hear) -> None:
        seen = None
        while True:
            if seen != (seen := self._read()):
                hear(EVERYONE)
            await asyncio.sleep(LOOK_SECONDS)

    def _read(self) -> bytes:
        with suppress(OSError):
            return self._file.read_bytes()
        return b""


def carrier() -> OverRedis | OnThisMachine:
    return _carrier(settings.REDIS_URL)


@cache
def _carrier(redis_url: str) -> OverRedis | OnThisMachine:
    return OverRedis(redis_url) if redis_url else OnThisMachine(settings.HOME / "nudged")
