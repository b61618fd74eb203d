"""A sender and a webhook that share one event loop, to leave the cores to the installation."""

import asyncio
import json
import socket
import time
import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from statistics import median

from aiohttp import ClientSession, web

from tests.support.installation import Installation
from tests.support.remote import add_webhook

CONNECTIONS = 8
ROUNDS = 5
PATIENCE_SECONDS = 600


class Webhook:
    """Counts distinct deliveries, so that a resend cannot flatter a figure."""

    def __init__(self, url: str, delay: float) -> None:
        self.url = url
        self.seen: set[str] = set()
        self._delay = delay

    async def take(self, request: web.BaseRequest) -> web.Response:
        await request.read()
        self.seen.add(request.headers["webhook-id"])
        if self._delay:
            await asyncio.sleep(self._delay)
        return web.Response(status=204)

    async def wait_for(self, count: int) -> None:
        while len(self.seen) < count:
            await asyncio.sleep(0.005)


@asynccontextmanager
async def webhook(delay: float = 0) -> AsyncIterator[Webhook]:
    listener = socket.create_server(("127.0.0.1", 0))
    hook = Webhook(f"http://127.0.0.1:{listener.getsockname()[1]}/", delay)
    runner = web.ServerRunner(web.Server(hook.take, access_log=None), shutdown_timeout=0.1)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    try:
        yield hook
    finally:
        await runner.cleanup()


async def events_a_second(hub: Installation, hook: Webhook, events: int, per_request: int) -> float:
    """The rate from the first POST until `hook` has seen every event, after a request to warm up."""
    await _deliver(hub, hook, 1, per_request)
    requests = max(1, events // per_request)
    return requests * per_request / await _deliver(hub, hook, requests, per_request)


async def rate_beside_bare(hub: Installation, events: int) -> float:
    """Its rate over a new installation's. They take turns, so that a busy moment weighs on both."""
    async with webhook() as hook:
        with Installation() as bare:
            for one in (hub, bare):
                add_webhook(one, hook.url, "other")
            rounds = [
                [await events_a_second(one, hook, events, 100) for one in (hub, bare)] for _ in range(ROUNDS)
            ]
    return median(own / plain for own, plain in rounds)


async def _deliver(hub: Installation, hook: Webhook, requests: int, per_request: int) -> float:
    bodies = iter([json.dumps([_event() for _ in range(per_request)]) for _ in range(requests)])
    expected, start = len(hook.seen) + requests * per_request, time.perf_counter()
    async with asyncio.timeout(PATIENCE_SECONDS):
        await asyncio.gather(*(_post(hub, bodies) for _ in range(CONNECTIONS)))
        await hook.wait_for(expected)
    return time.perf_counter() - start


async def _post(hub: Installation, bodies: Iterator[str]) -> None:
    headers = {"Authorization": f"Bearer {hub.key}", "Content-Type": "application/json"}
    async with ClientSession(hub.url, headers=headers, raise_for_status=True) as session:
        for body in bodies:
            async with session.post(f"/api/workspaces/{hub.workspace}/events", data=body) as answer:
                await answer.read()


def _event() -> dict[str, object]:
    """An event of the type `other`, which never merges: one item, and one send for each webhook."""
    identity = uuid.uuid4().hex
    return {
        "name": "van.moved",
        "id": identity,
        "title": "Van 7 left the depot",
        "subject": f"trip/{identity}",
        "data": {"van": 7, "depot": {"region": "north"}},
    }
