"""Times one push to 10,000 devices, and how long another workspace's urgent events wait meanwhile."""

import asyncio
import time
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from itertools import count

import psutil

from benchmarks.kit.inside import call_inside
from benchmarks.kit.load import PATIENCE_SECONDS, UNLISTED, intake_of
from benchmarks.kit.wire import Webhook, post, webhook
from tests.support.installation import Installation
from tests.support.push import Reader
from tests.support.remote import add_webhook, create, publish, wait_until_settled

NEWS = "task.run_completed"
PUSH_SERVICE_SECONDS = 0.1
BETWEEN_URGENT_EVENTS_SECONDS = 0.2


def measure(scale: float) -> Iterator[tuple[str, str]]:
    for workers in (1, 2):
        yield from asyncio.run(_push(round(10_000 * scale), workers))


async def _push(devices: int, workers: int) -> list[tuple[str, str]]:
    async with webhook(PUSH_SERVICE_SECONDS) as service, webhook() as hook:
        with Installation(workers=workers) as hub:
            bystander = _set_up(hub, devices, service, hook)
            start, posted, descriptors = time.perf_counter(), {}, [0]
            async with asyncio.timeout(PATIENCE_SECONDS), asyncio.TaskGroup() as tasks:
                pushing = tasks.create_task(_broadcast(hub, service, devices))
                tasks.create_task(_count_descriptors(hub, descriptors, pushing))
                await _trickle(bystander, hook, posted, pushing)
    accepted_at, done_at = pushing.result()
    waits = {at: hook.seen[number] - at for number, at in posted.items()}
    since_accepted = max(wait for at, wait in waits.items() if at >= accepted_at)
    once = sum(times == 1 for times in service.untagged.values())
    return [
        (f"workers: {workers}", f"{done_at - start:.1f} s, of which {accepted_at - start:.1f} s to the 202"),
        ("  devices that got it once", f"{once:,} of {devices:,}, in {service.untagged.total():,} pushes"),
        ("  most descriptors in one process", f"{max(descriptors):,}"),
        (
            "  the urgent webhook's worst wait",
            f"{max(waits.values()):.2f} s; {since_accepted:.2f} s after the 202",
        ),
    ]


def _set_up(hub: Installation, devices: int, service: Webhook, hook: Webhook) -> Installation:
    """Prepare both workspaces. Returns a copy of `hub` whose API calls go to the other workspace."""
    if not hub.env["REDIS_URL"]:
        # Without Redis, the first worker runs inside the server.
        for _ in range(hub.workers - 1):
            hub.spawn("worker")
    call_inside(hub, "growth.add_members", hub.workspace, devices)
    call_inside(hub, "growth.subscribe_members", hub.workspace, NEWS, "push")
    call_inside(hub, "growth.add_devices", hub.workspace, service.url, Reader().keys)
    bystander = copy(hub)
    bystander.workspace = create(hub, "/api/workspaces", slug="other", name="Other")["slug"]
    add_webhook(bystander, hook.url, "other")
    # Have the web process load the workspace's settings, as it would have done in normal use.
    publish(hub, {"name": UNLISTED})
    return bystander


async def _broadcast(hub: Installation, service: Webhook, devices: int) -> tuple[float, float]:
    """Publish the event and wait for all its sends.

    Returns when it was accepted, and when the last device got it.
    """
    await asyncio.to_thread(publish, hub, {"name": NEWS})
    accepted_at = time.perf_counter()
    while len(service.untagged) < devices:
        await asyncio.sleep(0.05)
    done_at = time.perf_counter()
    await asyncio.to_thread(wait_until_settled, hub, PATIENCE_SECONDS)
    return accepted_at, done_at


async def _trickle(
    bystander: Installation, hook: Webhook, posted: dict[int, float], until: asyncio.Future[object]
) -> None:
    plain = intake_of(bystander, UNLISTED)
    intake = replace(plain, event=lambda tag: plain.event(tag) | {"level": "urgent"})

    def requests() -> Iterator[bytes]:
        for number in count():
            posted[number] = time.perf_counter()
            yield intake.request([number])
            if until.done():
                return

    await post(intake.port, requests(), BETWEEN_URGENT_EVENTS_SECONDS)
    await hook.wait_for(len(posted))


async def _count_descriptors(hub: Installation, counts: list[int], until: asyncio.Future[object]) -> None:
    processes = [psutil.Process(pid) for pid in hub.pids]
    while not until.done():
        counts += [process.num_fds() for process in processes]
        await asyncio.sleep(0.05)
