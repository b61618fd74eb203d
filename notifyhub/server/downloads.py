"""Sends Django's streamed answers, such as CSV files, without keeping a thread for each.

A WSGI server keeps one thread until the client has taken the whole answer, so a few slow clients would hold
all of them. Here a download borrows a thread to make one part, and waits for its client on the event loop.
Its parts may therefore come from different threads, and no transaction or cursor may span two of them.
"""

import asyncio
from collections.abc import Iterator
from concurrent.futures import Executor
from typing import Any

from a2wsgi.asgi_typing import Receive, Send
from django.db import close_old_connections
from django.http import StreamingHttpResponse

from apps.base.errors import Unavailable

# Each holds a part or two in memory.
DOWNLOADS_AT_ONCE = 50
THREADS_FOR_DOWNLOADS = 2


class Reply:
    """Passes an ordinary answer on to the client. Of one that is `streamed`, it only keeps the `start`."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self.start: Any = None
        self.streamed: StreamingHttpResponse | None = None

    async def send(self, message: Any) -> None:
        # The start comes before the application has returned, when the kind of answer is not yet known.
        if message["type"] == "http.response.start":
            self.start = message
        elif self.streamed is None:
            if self.start:
                await self._send(self.start)
                self.start = None
            await self._send(message)


class Downloads:
    def __init__(self, threads: Executor) -> None:
        self._threads = threads
        self._places = asyncio.Semaphore(DOWNLOADS_AT_ONCE)
        self._borrowed = asyncio.Semaphore(THREADS_FOR_DOWNLOADS)

    async def serve(self, method: str, reply: Reply, receive: Receive, send: Send) -> None:
        assert reply.streamed is not None
        try:
            if self._places.locked():
                raise Unavailable("notifyhub has too many downloads under way. Ask again shortly.")
            async with self._places:
                await send(reply.start)
                if method != "HEAD":
                    await self._send_parts(iter(reply.streamed), receive, send)
                # An error skips this. The connection then closes without the last chunk, which is how a
                # client knows that its file is not whole.
                await send({"type": "http.response.body", "body": b""})
        finally:
            await asyncio.get_running_loop().run_in_executor(self._threads, reply.streamed.close)

    async def _send_parts(self, parts: Iterator[bytes], receive: Receive, send: Send) -> None:
        # The request has been read whole, so the next message says that the client has gone.
        gone = asyncio.ensure_future(receive())
        try:
            while not gone.done() and (part := await self._make_part(parts)) is not None:
                await send({"type": "http.response.body", "body": part, "more_body": True})
        finally:
            gone.cancel()

    async def _make_part(self, parts: Iterator[bytes]) -> bytes | None:
        async with self._borrowed:
            return await asyncio.get_running_loop().run_in_executor(self._threads, _next_part, parts)


def _next_part(parts: Iterator[bytes]) -> bytes | None:
    # As at the start of a request: this thread's connection may have broken since it was last used.
    close_old_connections()
    return next(parts, None)
