"""Server-sent events as plain ASGI. A Django view would hold a thread and a connection for each."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from a2wsgi.asgi_typing import Receive, Send
from django.db import Error, connection

from apps.base.errors import Refusal, Unavailable
from apps.inbox.live import credentials
from apps.inbox.live.pubsub import Topics, carrier

RECHECK_SECONDS = 1
STOP_CHECK_SECONDS = 0.2

Result = TypeVar("Result")

# Well within the minute after which proxies drop a quiet connection.
HEARTBEAT_SECONDS = 20
GAP_SECONDS = 0.2

_HEADERS = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-store, no-transform"),
    (b"x-accel-buffering", b"no"),
]
_NUDGE = b"data: nudge\n\n"
_HEARTBEAT = b":\n\n"


@dataclass(eq=False, slots=True)
class Stream:
    ticket: credentials.Ticket
    topics: Topics
    # A flag and not a queue, so nudges coalesce and a slow reader costs no memory.
    stirred: asyncio.Event = field(default_factory=asyncio.Event)
    ended: bool = False

    def end(self) -> None:
        self.ended = True
        self.stirred.set()


class Switchboard:
    def __init__(self, stopping: Callable[[], bool]) -> None:
        self._stopping = stopping
        self._streams: set[Stream] = set()
        self._thread = ThreadPoolExecutor(1, "live")
        self._tasks: list[asyncio.Task[None]] = []

    async def admit(self, authorization: str, cookies: str) -> Stream:
        return Stream(*await self._query(credentials.admit, authorization, cookies))

    @contextmanager
    def connected(self, stream: Stream) -> Iterator[None]:
        if not self._tasks:
            duties = (carrier().listen(self._hear), self._keep_rechecking(), self._end_all_at_stop())
            self._tasks = [asyncio.create_task(duty) for duty in duties]
        self._streams.add(stream)
        try:
            yield
        finally:
            self._streams.remove(stream)

    def _hear(self, topics: Topics) -> None:
        for stream in self._streams:
            if not topics.isdisjoint(stream.topics):
                stream.stirred.set()

    async def _keep_rechecking(self) -> None:
        while True:
            await asyncio.sleep(RECHECK_SECONDS)
            if self._streams:
                with suppress(Unavailable):
                    await self._recheck(list(self._streams))

    async def _recheck(self, streams: list[Stream]) -> None:
        """Asking catches every way in which a sign-in, a key or a membership ends, expiry included."""
        valid = await self._query(credentials.still_valid, {stream.ticket for stream in streams})
        for stream in streams:
            if stream.ticket not in valid:
                stream.end()
            elif stream.topics != valid[stream.ticket]:
                stream.topics = valid[stream.ticket]
                stream.stirred.set()

    async def _end_all_at_stop(self) -> None:
        while True:
            await asyncio.sleep(STOP_CHECK_SECONDS)
            for stream in self._streams if self._stopping() else ():
                stream.end()

    async def _query(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return await asyncio.wrap_future(self._thread.submit(_with_database, function, *arguments))


class OnlyGet(Refusal):
    status = 405
    code = "method_not_allowed"


async def serve(switchboard: Switchboard, scope: Any, receive: Receive, send: Send) -> None:
    """Raises a refusal only before anything is sent."""
    if scope["method"] != "GET":
        raise OnlyGet("Open the stream with GET.")
    headers = {name: value.decode("latin-1") for name, value in scope["headers"]}
    stream = await switchboard.admit(headers.get(b"authorization", ""), headers.get(b"cookie", ""))
    with switchboard.connected(stream):
        hang_up = asyncio.create_task(_end_at_hang_up(stream, receive))
        try:
            await _speak(stream, send)
        finally:
            hang_up.cancel()


def _with_database(function: Callable[..., Result], *arguments: Any) -> Result:
    try:
        return function(*arguments)
    except Error:
        connection.close()
        raise Unavailable("The database does not answer. Try again shortly.") from None


async def _speak(stream: Stream, send: Send) -> None:
    await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
    # The opening nudge stands for all that happened while the reader was not connected.
    part = b"retry: 1000\n" + _NUDGE
    while not stream.ended:
        await send({"type": "http.response.body", "body": part, "more_body": True})
        await asyncio.sleep(GAP_SECONDS)
        part = await _next_part(stream)
    await send({"type": "http.response.body", "body": b""})


async def _next_part(stream: Stream) -> bytes:
    try:
        async with asyncio.timeout(HEARTBEAT_SECONDS):
            await stream.stirred.wait()
    except TimeoutError:
        return _HEARTBEAT
    stream.stirred.clear()
    return _NUDGE


async def _end_at_hang_up(stream: Stream, receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    stream.end()
