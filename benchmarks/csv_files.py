"""Downloads a ledger of 100,000 lines and one of 1,000,000 as CSV, and filters each by person and time."""

import csv
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from io import TextIOWrapper
from time import perf_counter
from urllib.request import Request, urlopen

from benchmarks.kit.inside import call_inside
from benchmarks.kit.memory import PeakMemory
from benchmarks.kit.timing import timed
from tests.support.installation import Installation


def measure(scale: float) -> Iterator[tuple[str, str]]:
    for lines in (round(100_000 * scale), round(1_000_000 * scale)):
        with Installation() as hub:
            call_inside(hub, "long_ledger.fill", hub.workspace, lines)
            for label, query in _filters().items():
                yield f"{lines:,} lines, {label}", timed(partial(hub.api, "GET", f"deliveries?{query}"))
            with PeakMemory([hub.processes[0].pid]) as memory:
                seconds = _seconds_to_download(hub, lines)
            yield f"{lines:,} lines as CSV", f"{lines / seconds:,.0f} lines a second"
            yield "  the server's peak memory", f"{memory.megabytes:.0f} MB"


def _filters() -> dict[str, str]:
    def days_ago(days: int) -> str:
        return f"{datetime.now(UTC) - timedelta(days):%Y-%m-%dT%H:%M:%SZ}"

    return {
        "one person's": "recipient=member7",
        "one day's": f"since={days_ago(61)}&until={days_ago(60)}",
        "an old month's": f"since={days_ago(70)}&until={days_ago(40)}",
    }


def _seconds_to_download(hub: Installation, expected: int) -> float:
    address = f"{hub.url}/api/workspaces/{hub.workspace}/deliveries.csv"
    started = perf_counter()
    with urlopen(Request(address, headers={"Authorization": f"Bearer {hub.key}"})) as answer:
        ids = [line["id"] for line in csv.DictReader(TextIOWrapper(answer, "utf-8-sig", newline=""))]
    seconds = perf_counter() - started
    if not len(ids) == len(set(ids)) == expected:
        raise RuntimeError(f"The file has {len(ids):,} lines, and not each of the {expected:,} once.")
    return seconds
