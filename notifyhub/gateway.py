"""The way from the event loop into Django: a few threads, and a queue of bounded length before them."""

import asyncio
from collections.abc import Iterable
from dataclasses import asdict
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import orjson
from a2wsgi import WSGIMiddleware
from a2wsgi.asgi_typing import Receive, Send
from django.conf import settings

from apps.base.errors import Refusal, TooLarge, Unavailable

THREADS = 8
QUEUE_LENGTH = 256
BODY_BYTES_IN_MEMORY = 64 * 1024
BODY_SILENCE_SECONDS = 60


class Unfinished(Refusal):
    status = 408
    code = "request_timeout"


class Gateway:
    """Serves a WSGI application over ASGI.

    A body is taken whole before its request gets a thread. So a slow sender holds none, and a
    chunked body has the length without which Django would read it as empty.
    """

    def __init__(self, application: Any, threads: int = THREADS, queue_length: int = QUEUE_LENGTH) -> None:
        self._application = application
        self._pool = WSGIMiddleware(self._in_thread, workers=threads)
        self._places = asyncio.Semaphore(threads + queue_length)

    async def __call__(self, scope: Any, receive: Receive, send: Send) -> None:
        with SpooledTemporaryFile(BODY_BYTES_IN_MEMORY) as body:
            try:
                _check_length(int(dict(scope["headers"]).get(b"content-length", 0)))
                await _take_body(receive, body)
                await self._serve({**scope, "body": body}, receive, send)
            except Refusal as refusal:
                await answer(send, refusal.status, {"errors": [asdict(refusal.problem)]})

    async def _serve(self, scope: Any, receive: Receive, send: Send) -> None:
        if self._places.locked():
            raise Unavailable("notifyhub has too many requests waiting. Send this one again shortly.")
        async with self._places:
            await self._pool(scope, receive, send)

    def _in_thread(self, environ: Any, start_response: Any) -> Iterable[bytes]:
        scope = environ["asgi.scope"]
        environ["wsgi.input"] = body = scope["body"]
        environ["CONTENT_LENGTH"] = str(body.tell())
        body.seek(0)
        if came_by_socket(scope):
            environ.update({"notifyhub.socket": True, "HTTP_HOST": "localhost"})
        elif scope["path"] == "/readyz":  # A load balancer probes by the machine's own address.
            environ["HTTP_HOST"] = "localhost"
        return self._application(environ, start_response)


async def answer(send: Send, status: int, content: object) -> None:
    body = orjson.dumps(content)
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    if status == Unavailable.status:
        headers.append((b"retry-after", b"1"))
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def came_by_socket(scope: Any) -> bool:
    """ASGI gives the listener's own address, which for a Unix socket is a path and no port."""
    return scope.get("server") is not None and scope["server"][1] is None


async def _take_body(receive: Receive, body: IO[bytes]) -> None:
    more = True
    while more:
        message = await _next_part(receive)
        body.write(message.get("body", b""))
        _check_length(body.tell())
        more = message.get("more_body", False)


async def _next_part(receive: Receive) -> Any:
    try:
        async with asyncio.timeout(BODY_SILENCE_SECONDS):
            message = await receive()
        if message["type"] == "http.request":
            return message
    except TimeoutError:
        pass
    raise Unfinished("The request's body stopped before its end. Send it again.")


def _check_length(length: int) -> None:
    if length > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
        raise TooLarge("A request may be 10 MB at most. Send it in several parts.")
