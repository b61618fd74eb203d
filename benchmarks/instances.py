"""Measures the processor time that `apps/base/internals.py` saves over Django's public constructors."""

import json
from collections.abc import Iterator

from benchmarks.kit.inside import call_inside
from tests.support.installation import Installation


def measure(scale: float) -> Iterator[tuple[str, str]]:
    with Installation() as hub:
        figures = json.loads(call_inside(hub, "constructors.compare", max(1, round(5_000 * scale))))
    for label, (own, public) in figures.items():
        yield label, f"{own:.1f} µs, against {public:.1f} µs: {public / own:.1f} times as fast"
