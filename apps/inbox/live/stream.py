"""Server-sent events as plain ASGI. A Django view would hold a thread and a connection for each."""

import asyncio
from typing import Any

from a2wsgi.asgi_typing import Receive, Send

from apps.base.errors import Refusal
from apps.inbox.live.switchboard import Stream, Switchboard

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
