"""One run, from starting the services to the record of what happened."""

import asyncio
from collections.abc import Iterator
from math import ceil
from pathlib import Path
from random import Random
from time import monotonic
from urllib.parse import urlsplit

import aiohttp

from faults import policies, traffic
from faults.cluster import Cluster, cluster
from faults.havoc import Havoc
from faults.receivers import MailServer, webhooks
from faults.record import Arrival, Record, Target
from faults.sender import Sender
from faults.settling import settle
from tests.support.installation import Installation, eventually

# Events a second. A long run sends faster, so as to have sent all within `LOAD_SECONDS`.
LEAST_RATE = 100
LOAD_SECONDS = 330
# Rounds are counted beforehand. Otherwise a slow machine would get more faults, which would slow it further.
ROUND_SECONDS = 30
PROBE_SECONDS = 30


async def run(folder: Path, events: int, seed: int, broken_lease: str | None) -> Record:
    record, rate = Record(), max(LEAST_RATE, events / LOAD_SECONDS)
    with MailServer(record.arrivals) as mail, cluster(folder, mail.url, broken_lease) as running:
        headers = {"Authorization": f"Bearer {running.hub.key}"}
        async with webhooks(record.arrivals) as hooks, aiohttp.ClientSession(headers=headers) as session:
            holding_rule = policies.set_up(running.hub, hooks.url)
            sender, havoc = Sender(session, running.urls, record), Havoc(running, hooks, record.faults)
            async with asyncio.TaskGroup() as tasks:
                supervisor = tasks.create_task(running.supervise(record.broken_down))
                requests = list(traffic.requests(events, rate, Random(seed)))
                load = tasks.create_task(_send(sender, requests, rate, holding_rule))
                await havoc.wreak(seed, ceil(events / rate / ROUND_SECONDS), load)
                await load
                await asyncio.to_thread(eventually, running.has_come_up)
                await asyncio.to_thread(settle, running.hub, record)
                await _probe(running, sender, record)
                supervisor.cancel()
        arrivals = [*record.arrivals, *_inbox(running.hub)]
    # The owner also hears from notifyhub itself, as when Redis is down.
    record.arrivals = [one for one in arrivals if one.target.event.startswith(traffic.ID_PREFIX)]
    return record


async def _send(sender: Sender, requests: list[list[traffic.Event]], rate: float, holding_rule: str) -> None:
    """The window opens halfway."""
    half = len(requests) // 2
    await sender.send_steadily(requests[:half], rate)
    await asyncio.gather(sender.open_window(holding_rule), sender.send_steadily(requests[half:], rate))


async def _probe(running: Cluster, sender: Sender, record: Record) -> None:
    """An event goes through each web process and worker alone, since its twin would cover for it."""
    for url, worker, other in zip(running.urls, running.workers, reversed(running.workers), strict=True):
        event, seen = traffic.alert(f"{traffic.ID_PREFIX}for-{worker.name}"), len(record.arrivals)
        with other.paused():
            await sender.publish([event], [url])
            deadline = monotonic() + PROBE_SECONDS
            while event.id not in {one.target.event for one in record.arrivals[seen:]}:
                if monotonic() > deadline:
                    record.broken_down.append(f"{worker.name} sent nothing in {PROBE_SECONDS} s")
                    break
                await asyncio.sleep(0.1)


def _inbox(hub: Installation) -> Iterator[Arrival]:
    query = "limit=1000"
    while query:
        page = hub.api("GET", f"inbox?{query}").json()
        yield from (Arrival(Target(item["title"], traffic.INBOX), item["id"], 0) for item in page["results"])
        query = urlsplit(page["next"] or "").query
