"""Works out which events a summary covered.

A summary shows only a count and some titles, so its events are taken from the ledger's bundles. The ledger is
believed only where the receiver confirms it: the count must be the number of lines in the bundle, and every
title must belong to one of them.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from faults.arrivals import Arrival, Line, Summary, Target


class Bundles:
    """The events that the ledger says went to a place as one message."""

    def __init__(self, ledger: Iterable[Line]) -> None:
        by_lead = defaultdict[tuple[int, str], list[str]](list)
        self._of: dict[Target, list[str]] = {}
        for line in ledger:
            self._of[line.target] = by_lead[line.lead, line.target.place]
            self._of[line.target].append(line.target.event)

    def behind(self, summary: Summary) -> list[str] | None:
        """All the events of the summary, or None if the ledger has no bundle that fits it."""
        events = self._of.get(Target(summary.named[0], summary.place), []) if summary.named else []
        return events if len(events) == summary.total and set(summary.named) <= set(events) else None


def unfolded(summaries: Iterable[Summary], bundles: Bundles) -> Iterator[Arrival]:
    """An arrival for each event of each summary. One that fits no bundle counts only for what it names."""
    for one in summaries:
        for event in bundles.behind(one) or one.named:
            yield Arrival(
                Target(event, one.place), one.delivery_id, one.at, one.taken, one.delay, alone=False
            )
