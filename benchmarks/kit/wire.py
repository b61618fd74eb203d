"""A sender and a webhook on bare sockets, since an HTTP library's own cost would be part of every figure."""

import asyncio
import json
import re
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, closing
from typing import Any

from httptools import HttpRequestParser

_TAG = re.compile(rb"tag-(\d+)")
_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


class Webhook:
    """Records when each event first arrived, and ignores repeats.

    It recognises an event by the text `tag-N`.
    """

    def __init__(self, delay: float) -> None:
        self.port = 0
        self.delay = delay
        self.seen: dict[int, float] = {}
        # The requests that had no tag, such as pushes, by path.
        self.untagged: Counter[bytes] = Counter()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/"

    async def wait_for(self, count: int) -> None:
        while len(self.seen) < count:
            await asyncio.sleep(0.005)


class _Connection(asyncio.Protocol):
    def __init__(self, hook: Webhook) -> None:
        self._hook, self._parser, self._body = hook, HttpRequestParser(self), b""
        self._path = b""

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_url(self, part: bytes) -> None:
        self._path += part

    def on_body(self, part: bytes) -> None:
        self._body += part

    def on_message_complete(self) -> None:
        if tag := _TAG.search(self._body):
            self._hook.seen.setdefault(int(tag[1]), time.perf_counter())
        else:
            self._hook.untagged[self._path] += 1
        self._path = self._body = b""
        if self._hook.delay:
            asyncio.get_running_loop().call_later(self._hook.delay, self._answer)
        else:
            self._answer()

    def _answer(self) -> None:
        if not self._transport.is_closing():
            self._transport.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


@asynccontextmanager
async def webhook(delay: float = 0) -> AsyncIterator[Webhook]:
    hook, loop = Webhook(delay), asyncio.get_running_loop()
    with closing(await loop.create_server(lambda: _Connection(hook), "127.0.0.1", 0, backlog=4096)) as server:
        hook.port = server.sockets[0].getsockname()[1]
        yield hook


def request(path: str, document: object, headers: Mapping[str, str]) -> bytes:
    body = json.dumps(document).encode()
    fields = {"Host": "127.0.0.1", "Content-Type": "application/json", "Content-Length": len(body), **headers}
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"POST {path} HTTP/1.1\r\n{head}\r\n".encode() + body


async def post(port: int, requests: Iterator[bytes], gap: float = 0) -> None:
    """Send requests over one connection, each `gap` seconds after the start of the one before."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with closing(writer):
        for one in requests:
            next_at = time.perf_counter() + gap
            writer.write(one)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(length[1])) if (length := _LENGTH.search(head)) else b""
            assert head.startswith(b"HTTP/1.1 20"), head + body
            if gap:
                await asyncio.sleep(next_at - time.perf_counter())
