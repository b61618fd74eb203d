"""What one poll came to: its words for the connector's page, and the wait until the next."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from apps.base.documents import storable
from apps.connectors.client import ConnectorError
from apps.connectors.outbox import Page
from apps.events.incoming import Result, Status

SHORTEST_WAIT, USUAL_WAIT, LONGEST_WAIT = 15, 60, 300
GAP = "The outbox reported a gap: it no longer holds some events that were never read."


@dataclass(slots=True)
class Report:
    first: bool = False
    pages: int = 0
    taken: int = 0
    repeats: int = 0
    losses: str = ""
    last_page: Page | None = None
    failure: ConnectorError | None = None

    def add(self, page: Page, results: Sequence[Result]) -> None:
        self.pages += 1
        self.last_page = page
        self.taken += count(results, Status.ACCEPTED)
        self.repeats += count(results, Status.DUPLICATE)
        self.losses = losses(page, results) or self.losses

    def trouble(self) -> str:
        return storable(" ".join(self._troubles()))

    def _troubles(self) -> Iterator[str]:
        if self.failure:
            yield self.failure.detail
        elif self.last_page and self.last_page.has_more:
            yield f"The outbox still said hasMore after {self.pages} pages. The rest waits for the next poll."
        if self.losses:
            yield self.losses
        if self.repeats:
            yield f"The outbox repeated {_events(self.repeats)}. Repeats are ignored."

    def next_wait(self, last_wait: int) -> int:
        return math.ceil(min(max(self._wanted_wait(last_wait), SHORTEST_WAIT), LONGEST_WAIT))

    def _wanted_wait(self, last_wait: int) -> float:
        backed_off = max(2 * last_wait, USUAL_WAIT)
        if self.failure or self.last_page is None:
            return backed_off
        if self.last_page.has_more and self.taken:
            return SHORTEST_WAIT
        if self.last_page.next_poll_seconds is not None:
            return self.last_page.next_poll_seconds
        return USUAL_WAIT if self.taken or self.first else backed_off


def count(results: Sequence[Result], status: Status) -> int:
    return sum(result.status == status for result in results)


def losses(page: Page, results: Sequence[Result]) -> str:
    """What was lost of this page, if anything."""
    said = [GAP] if page.truncated else []
    if faults := [result.errors[0] for result in results if result.errors]:
        field = f" in {faults[0].attr[:100]}" if faults[0].attr else ""
        said.append(f"Dropped {_events(len(faults))} of a page. The first fault{field}: {faults[0].detail}")
    return " ".join(said)


def _events(number: int) -> str:
    return "1 event" if number == 1 else f"{number:,} events"
