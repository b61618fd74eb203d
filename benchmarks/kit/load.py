"""Posts events to a server, and measures how fast they reach a webhook."""

import asyncio
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from statistics import median
from typing import Any

from benchmarks.kit.wire import Webhook, post, request, webhook
from tests.support.installation import Installation
from tests.support.remote import add_webhook

CONNECTIONS = 8
ROUNDS = 5
PATIENCE_SECONDS = 600
# A name that no catalog has, so its type is `other`.
UNLISTED = "van.moved"

_numbers = count()


@dataclass(frozen=True, slots=True)
class Intake:
    """Where to post, and how to write an event that holds a tag."""

    port: int
    path: str
    headers: dict[str, str]
    event: Callable[[str], dict[str, Any]]

    def request(self, numbers: list[int]) -> bytes:
        return request(self.path, [self.event(f"tag-{number}") for number in numbers], self.headers)


def intake_of(hub: Installation, name: str = "alert.firing") -> Intake:
    """Where to post events of this name.

    An `alert.firing` has the type `alerts`, and makes an item for each admin.
    """

    def event(tag: str) -> dict[str, Any]:
        data = {"labels": {"alertname": "DiskFull", "instance": tag}}
        return {"name": name, "id": tag, "title": "The disk is full", "subject": tag, "data": data}

    path = f"/api/workspaces/{hub.workspace}/events"
    return Intake(hub.port, path, {"Authorization": f"Bearer {hub.key}"}, event)


async def events_a_second(intake: Intake, hook: Webhook, events: int, per_request: int) -> float:
    """The rate from the first POST until `hook` has seen every event, after a few requests to warm up."""
    await _deliver(intake, hook, CONNECTIONS, per_request)
    requests = max(1, events // per_request)
    return requests * per_request / await _deliver(intake, hook, requests, per_request)


async def delays(intake: Intake, hook: Webhook, events: int, per_second: float) -> list[float]:
    """For each of a steady trickle of events, the seconds from its POST until `hook` has it."""
    posted: dict[int, float] = {}

    def requests() -> Iterator[bytes]:
        for _ in range(events):
            one = intake.request([number := next(_numbers)])
            posted[number] = time.perf_counter()
            yield one

    await _deliver(intake, hook, CONNECTIONS, 1)
    expected = len(hook.seen) + events
    async with asyncio.timeout(PATIENCE_SECONDS):
        await post(intake.port, requests(), 1 / per_second)
        await hook.wait_for(expected)
    return [hook.seen[number] - at for number, at in posted.items()]


async def rate_beside_bare(hub: Installation, events: int) -> float:
    """The installation's rate of events, divided by that of a new one.

    The two are measured alternately, so that other load on the machine affects both alike.
    """
    async with webhook() as hook:
        with Installation() as bare:
            for one in (hub, bare):
                add_webhook(one, hook.url, "other")
            rounds = [
                [await events_a_second(intake_of(one, UNLISTED), hook, events, 100) for one in (hub, bare)]
                for _ in range(ROUNDS)
            ]
    return median(own / plain for own, plain in rounds)


async def _deliver(intake: Intake, hook: Webhook, requests: int, per_request: int) -> float:
    ready = iter([intake.request([next(_numbers) for _ in range(per_request)]) for _ in range(requests)])
    expected, start = len(hook.seen) + requests * per_request, time.perf_counter()
    async with asyncio.timeout(PATIENCE_SECONDS):
        await asyncio.gather(*(post(intake.port, ready) for _ in range(CONNECTIONS)))
        await hook.wait_for(expected)
    return time.perf_counter() - start
