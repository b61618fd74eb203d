"""The short way in for events, past Django's request machinery, which costs more than storing one.

While one group of requests is being committed the next gathers. Only a success is answered here. Every
other request goes on to Django, so each refusal is worded in one place.
"""

import asyncio
import logging
import re
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any
from urllib.parse import parse_qsl

from django.conf import settings
from django.db import connection
from django.http.request import split_domain_port, validate_host
from django.utils.datastructures import CaseInsensitiveMapping

from apps.intake.group_commit import take_together
from apps.intake.submissions import Post, Reply, authorization_of

logger = logging.getLogger(__name__)

# Both a request's limit here and a group's, so that a large request holds up no small one.
MOST_BYTES = 128 * 1024
# Under load, senders that have just been answered are back within this time, and can share the next commit.
RETURN_SECONDS = 0.003

_PATH = re.compile(r"/api/workspaces/(?P<slug>[-\w]+)/events(?P<alerts>/alertmanager)?", re.ASCII)

Waiting = tuple[Post, asyncio.Future[Reply | None]]


class Express:
    def __init__(self) -> None:
        self._waiting: deque[Waiting] = deque()
        self._thread = ThreadPoolExecutor(1, "intake")
        self._serving: asyncio.Task[None] | None = None
        self._arrival = asyncio.Event()

    async def __call__(self, scope: Any, body: IO[bytes]) -> Reply | None:
        post = _as_post(scope, body)
        if post is None:
            return None
        reply = asyncio.get_running_loop().create_future()
        self._waiting.append((post, reply))
        self._arrival.set()
        if self._serving is None or self._serving.done():
            self._serving = asyncio.create_task(self._serve())
        return await asyncio.shield(reply)

    async def _serve(self) -> None:
        while self._waiting:
            posts, futures = zip(*self._next_group(), strict=True)
            replies = await asyncio.wrap_future(self._thread.submit(_take, posts))
            for future, reply in zip(futures, replies, strict=True):
                future.set_result(reply)
            await self._gather(len(self._waiting) + len(posts))

    async def _gather(self, senders: int) -> None:
        """Otherwise they would settle into two groups that take turns, and pay for two commits."""
        with suppress(TimeoutError):
            async with asyncio.timeout(RETURN_SECONDS):
                while len(self._waiting) < senders:
                    self._arrival.clear()
                    await self._arrival.wait()

    def _next_group(self) -> list[Waiting]:
        group, size = [], 0
        while self._waiting and size < MOST_BYTES:
            group.append(self._waiting.popleft())
            size += len(group[-1][0].body)
        return group


def _as_post(scope: Any, body: IO[bytes]) -> Post | None:
    path = _PATH.fullmatch(scope["path"])
    if not path or body.tell() > MOST_BYTES:
        return None
    if scope["method"] != "POST" and not (scope["method"] == "PUT" and path["alerts"]):
        return None
    query = dict(parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True))
    headers = CaseInsensitiveMapping(
        {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    )
    host, _ = split_domain_port(headers.get("Host", ""))
    if not authorization_of(headers, query) or not validate_host(host, settings.ALLOWED_HOSTS):
        return None
    body.seek(0)
    return Post(path["slug"], bool(path["alerts"]), headers, body.read(), query)


def _take(posts: tuple[Post, ...]) -> list[Reply | None]:
    try:
        return take_together(posts)
    except Exception as error:
        # The transaction was rolled back, so each request can try alone and meet its own fate.
        logger.warning("%d requests could not be stored together (%s).", len(posts), type(error).__name__)
        connection.close()
        return [None] * len(posts)
