"""Measures what 1,000 open streams cost the server, and how long one event takes to nudge them all."""

import asyncio
import resource
from collections.abc import Iterator
from statistics import median
from time import perf_counter
from urllib.parse import urlsplit

import aiohttp
import psutil

from tests.support.installation import Installation

ROUNDS = 5


def measure(scale: float) -> Iterator[tuple[str, str]]:
    # Each stream is an open file, here and in the server, which inherits the limit.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65_536), most))
    with Installation() as hub:
        yield from asyncio.run(_figures(hub, round(1000 * scale)))


async def _figures(hub: Installation, count: int) -> list[tuple[str, str]]:
    headers, connector = {"Authorization": f"Bearer {hub.key}"}, aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(hub.url, headers=headers, connector=connector) as session:
        streams = [await _open(session)]
        await _seconds_to_nudge(hub, streams)
        with_one = _footprint(hub)
        streams += await asyncio.gather(*(_open(session) for _ in range(count - 1)))
        seconds = [await _seconds_to_nudge(hub, streams) for _ in range(ROUNDS)]
        return [
            ("1 stream", with_one),
            (f"{count:,} streams", _footprint(hub)),
            ("from posting to the last nudge", f"{median(seconds) * 1000:.0f} ms, median of {ROUNDS}"),
        ]


async def _open(session: aiohttp.ClientSession) -> aiohttp.ClientResponse:
    return await session.get("/live", raise_for_status=True)


async def _seconds_to_nudge(hub: Installation, streams: list[aiohttp.ClientResponse]) -> float:
    await asyncio.sleep(1)
    for stream in streams:
        stream.content.read_nowait()
    started = perf_counter()
    await asyncio.to_thread(hub.api, "POST", "events", {"name": "report.ready"})
    for stream in streams:
        await stream.content.readuntil(b"data: nudge")
    return perf_counter() - started


def _footprint(hub: Installation) -> str:
    server = psutil.Process(hub.processes[0].pid)
    connections, megabytes = _database_connections(hub, server), server.memory_info().rss / 1e6
    return f"{server.num_threads()} threads, {connections} database connections, {megabytes:.0f} MB"


def _database_connections(hub: Installation, server: psutil.Process) -> int:
    if not hub.database:
        return sum(file.path.endswith(".sqlite3-wal") for file in server.open_files())
    port = urlsplit(hub.env["DATABASE_URL"]).port or 5432
    return sum(bool(one.raddr) and one.raddr.port == port for one in server.net_connections())
