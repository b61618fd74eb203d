"""The types that a line passes through in the courier, and the two interfaces that the courier is handed.

A claim becomes a send or a skip, and then a result.
"""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol
from uuid import UUID

from apps.delivery.answers import Answer
from apps.delivery.guard import Outbound
from apps.delivery.models.line import Outcome
from apps.events.params import LineParams
from apps.events.reasons import Reason


@dataclass(frozen=True, slots=True)
class Terms:
    """How a lane may be used."""

    timeout_seconds: float = 10
    rate_per_second: float | None = None
    most_at_once: int = 256
    # Another lane that leads to the same receiver, and whose pause and rate this one shares. An answer here
    # counts for both lanes, so a request for a pause stops both.
    shared_lane: str | None = None


@dataclass(frozen=True, slots=True)
class Claim:
    """A line that this worker may try until its lease ends."""

    line_id: int
    token: int
    event_id: UUID
    policy: str
    channel_id: int | None
    recipient_id: int | None
    address: str
    # The step of the line's rule, as in `Line.step`.
    step: int
    # Counted from 1, and including the one that is about to be made.
    attempt: int
    attempts_before_replay: int
    history: list[dict[str, Any]]
    policy_id: int | None = None
    params: LineParams = field(default_factory=LineParams)
    # Whether it is the lead line of a bundle.
    leads_bundle: bool = False
    urgent: bool = False

    @property
    def reached(self) -> frozenset[str]:
        """The addresses that earlier attempts got through to."""
        return frozenset(address for record in self.history for address in record.get("reached", ()))


@dataclass(frozen=True, slots=True)
class Send:
    """One request to a receiver. Its answer holds for each of its claims."""

    claims: Sequence[Claim]
    # It runs on the event loop, so it must make no query. The lease is renewed until it answers.
    perform: Callable[[Outbound], Awaitable[Answer]]
    # The seconds between attempts. `results.py` says how urgency and a recovery shorten them.
    waits: Sequence[float]


@dataclass(frozen=True, slots=True)
class Skip:
    """The line is not tried: there is nobody or nothing to send it to, or it is no longer allowed."""

    claim: Claim
    reason: Reason
    outcome: Outcome = Outcome.SKIPPED


@dataclass(frozen=True, slots=True)
class ClaimResult:
    """What the ledger is to say of a claimed line. A skipped one has a reason and no answer."""

    claim: Claim
    outcome: Outcome
    at: datetime
    attempts: int
    history: list[dict[str, Any]]
    answer: Answer | None = None
    reason: str = ""
    due_at: datetime | None = None
    paused_until: datetime | None = None
    # When the attempt began, while `at` is when it ended.
    began_at: datetime | None = None


class Destination:
    """What is at the end of a lane. Each kind of lane has a subclass."""

    lane: str
    terms: Terms = Terms()

    def before_claim(self, now: datetime) -> None:
        """A chance to rearrange the lane's due lines, in the transaction that is about to claim some."""

    def prepare(self, claims: Sequence[Claim]) -> Sequence[Send | Skip]:
        """Check that each line may still go, and gather what its send needs."""
        raise NotImplementedError

    def lanes_judged_by(self, result: ClaimResult) -> Sequence[str]:
        """The lanes that this attempt's answer shows to be working or failing."""
        shared = self.terms.shared_lane
        return (self.lane, shared) if shared else (self.lane,)

    def report(self, undelivered: Sequence[ClaimResult]) -> None:
        """React to lines that ended failed or refused, in the transaction that records them."""


class Ordering(Protocol):
    """Which lines wait for which. It is asked once for all lanes of a round, to save statements."""

    def unblock(self, recorded: Sequence[ClaimResult]) -> bool:
        """Make due the lines that waited for these results. True asks for another round at once."""

    def blocks_another_lane(self, claim: Claim) -> bool:
        """If so, its result is recorded before the round looks for due lanes."""


Batch = Sequence[tuple[Destination, Send]]
Finished = tuple[Destination, ClaimResult]

# Given the keys of lanes, returns the destination of each.
FindDestinations = Callable[[Collection[str]], Mapping[str, Destination]]
