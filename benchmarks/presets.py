"""Measures what presets that do not fire cost at intake, and how long the command that lists them takes."""

import asyncio
import json
import time
from collections.abc import Iterator
from statistics import median

from benchmarks.kit.load import rate_beside_bare
from tests.support.installation import Installation
from tests.support.remote import create

PRESETS = 100
RUNS = 11
# The load's events are called van.moved, and have no agent.
SHAPES = {
    "of other families": ("trip{number}.*", ""),
    "of its family": ("van.stop{number}*", ""),
    "whose filters fail": ("van.*", "severity >= info AND agent = agent{number}"),
}


def measure(scale: float) -> Iterator[tuple[str, str]]:
    for label, (pattern, condition) in SHAPES.items():
        with Installation() as hub:
            _add_presets(hub, pattern, condition)
            ratio = asyncio.run(rate_beside_bare(hub, round(4_000 * scale)))
            assert hub.api("GET", "/api/notifications/cursors").json()["cursors"] == []
        yield f"{PRESETS} presets {label}", f"{ratio:.2f} times the events/s with none"
    with Installation() as hub:
        _add_presets(hub, *SHAPES["whose filters fail"])
        yield f"presets list, with {PRESETS}", f"{median(_listing_seconds(hub) for _ in range(RUNS)):.2f} s"


def _add_presets(hub: Installation, pattern: str, condition: str) -> None:
    """The load's event is added to Global's catalog, so that only a preset's pattern or filter stops it."""
    create(hub, "/api/workspaces/global/catalog", name="van.moved", type="other", audience="shared")
    create(hub, "/api/workspaces/global/channels", name="chat", kind="webhook", url=f"{hub.url}/healthz")
    for number in range(PRESETS):
        create(
            hub,
            "/api/notifications/presets",
            name=f"preset{number}",
            events=[pattern.format(number=number)],
            filter=condition.format(number=number),
            targets=[{"bridge_id": "chat", "canonical_route": "ops"}],
        )


def _listing_seconds(hub: Installation) -> float:
    """The time that the command takes, from the start of its process to the end."""
    start = time.perf_counter()
    done = hub.run("notifications", "presets", "list", "-o", "json")
    seconds = time.perf_counter() - start
    assert json.loads(done.stdout)["total"] >= PRESETS
    return seconds
