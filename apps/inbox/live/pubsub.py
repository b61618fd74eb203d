"""How a nudge gets from the process that wrote to the processes that hold streams."""

import asyncio
import atexit
import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from django.conf import settings
from django.db import transaction
from redis import Redis, RedisError
from redis import asyncio as async_redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from apps.base.database import name_on_redis

Topics = frozenset[str]
Hear = Callable[[Topics], None]

# Every stream has this topic. It is heard whenever nudges may have been missed.
EVERYONE: Topics = frozenset({"everyone"})
TROUBLES = (RedisError, OSError)

TIMEOUT_SECONDS = 2
PING_SECONDS = 10
RECONNECT_SECONDS = 0.5
LOOK_SECONDS = 0.25

logger = logging.getLogger(__name__)

# The first nudge goes at once. Those that follow within this time go as one.
PUBLISH_INTERVAL_SECONDS = 0.05
REST_AFTER_FAILURE_SECONDS = 0.5


def nudge(people: Iterable[int] = (), workspaces: Iterable[int] = ()) -> None:
    """Once the transaction commits, nudge these people and every member of these workspaces, given by id."""
    if topics := topics_of(people, workspaces):
        transaction.on_commit(partial(_nudger.add, topics), robust=True)


def topics_of(people: Iterable[int], workspaces: Iterable[int]) -> Topics:
    return frozenset([*(f"p{person}" for person in people), *(f"w{workspace}" for workspace in workspaces)])


class Nudger:
    def __init__(self) -> None:
        self._wanted: set[str] = set()
        self._change = threading.Condition()
        self._sending = threading.Lock()
        self._thread: threading.Thread | None = None
        self._failing = False

    def add(self, topics: Topics) -> None:
        with self._change:
            self._wanted |= topics
            self._change.notify()
            if not (self._thread and self._thread.is_alive()):  # A fork leaves threads behind.
                self._thread = threading.Thread(target=self._run, name="nudger", daemon=True)
                self._thread.start()

    def flush(self) -> None:
        with self._sending:
            with self._change:
                topics, self._wanted = frozenset(self._wanted), set()
            if topics:
                self._send(topics)

    def _run(self) -> None:
        while True:
            with self._change:
                self._change.wait_for(lambda: self._wanted)
            self.flush()
            time.sleep(REST_AFTER_FAILURE_SECONDS if self._failing else PUBLISH_INTERVAL_SECONDS)

    def _send(self, topics: Topics) -> None:
        """What cannot be sent is kept. It is a set, so an outage of any length costs one entry a person."""
        try:
            carrier().send(topics)
        except TROUBLES as error:
            if not self._failing:
                logger.warning("Live updates wait, since nudges cannot be sent: %s", error)
            self._failing = True
            with self._change:
                self._wanted |= topics
        else:
            self._failing = False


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


async def _next_message(subscription: async_redis.client.PubSub) -> dict | None:
    """None if Redis has fallen silent without closing the connection."""
    if message := await subscription.get_message(timeout=PING_SECONDS):
        return message
    await subscription.ping()
    return await subscription.get_message(timeout=TIMEOUT_SECONDS)


@cache
def _carrier(redis_url: str) -> OverRedis | OnThisMachine:
    return OverRedis(redis_url) if redis_url else OnThisMachine(settings.HOME / "nudged")


_nudger = Nudger()
# A script that publishes one event ends before the thread has had its turn.
atexit.register(_nudger.flush)
