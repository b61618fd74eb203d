"""Measures the cost of routes that do not match, the slowest glob, and slow tool calls that run at once."""

import asyncio
import json
import time
import timeit
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from apps.events.matching import Glob
from benchmarks.kit.load import PATIENCE_SECONDS, rate_beside_bare
from tests.support.installation import Installation, eventually
from tests.support.mcp_servers import McpServer
from tests.support.remote import create, listed, publish

ROUTES = 50
GLOBS = Path(__file__).parent.parent / "tests" / "events" / "globs.json"
TARGET = {"kind": "tool", "tool": "crm__create_task", "input": {"title": "{{title}}"}}


def measure(scale: float) -> Iterator[tuple[str, str]]:
    yield "the worst glob", f"{_worst_glob_seconds() * 1000:.3f} ms"
    with McpServer() as server:
        with Installation() as hub:
            create(hub, "connectors", name="crm", url=server.url)
            _save_routes(hub, [f"**.trip{number}.*" for number in range(ROUTES)])
            ratio = asyncio.run(rate_beside_bare(hub, round(4_000 * scale)))
        yield f"{ROUTES} routes that do not match", f"{ratio:.2f} times the events/s with none"
        calls = max(1, round(100 * scale))
        with Installation() as hub:
            create(hub, "connectors", name="crm", url=server.url)
            yield f"{calls:,} tool calls of 1 s each", f"{_calling_seconds(hub, server, calls):.1f} s"


def _save_routes(hub: Installation, patterns: list[str]) -> None:
    routes = [{"match": {"name": pattern}, "deliver": [TARGET]} for pattern in patterns]
    answer = hub.api("PUT", "routes", {"routes": routes})
    assert answer.status_code == 200, answer.content


def _worst_glob_seconds() -> float:
    """The time to compile and match a pattern that would make a backtracking matcher hang."""
    case = json.loads(GLOBS.read_text())[-1]
    return median(timeit.repeat(lambda: Glob(case["pattern"]).matches(case["name"]), number=1, repeat=101))


def _calling_seconds(hub: Installation, server: McpServer, calls: int) -> float:
    """The time from before the POST until the ledger has every call as delivered."""
    server.slow("create_task", 1)
    _save_routes(hub, ["deal.won"])
    start = time.perf_counter()
    publish(hub, [{"name": "deal.won", "title": f"Deal {number}"} for number in range(calls)])
    eventually(lambda: len(server.calls) >= calls, PATIENCE_SECONDS)
    lines = f"deliveries?channel={TARGET['tool']}&limit=1&outcome="
    eventually(lambda: not listed(hub, lines + "sending"), PATIENCE_SECONDS)
    seconds = time.perf_counter() - start
    assert listed(hub, lines + "delivered")
    assert not any(listed(hub, lines + outcome) for outcome in ("failed", "refused", "skipped"))
    return seconds
