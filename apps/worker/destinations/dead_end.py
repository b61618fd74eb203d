from collections.abc import Sequence
from dataclasses import dataclass

from apps.delivery.courier.work import Claim, ClaimResult, Skip, Terms
from apps.events.reasons import Reason


@dataclass(frozen=True, slots=True)
class DeadEnd:
    """A lane that leads nowhere."""

    lane: str
    reason: Reason
    terms: Terms = Terms()  # noqa: RUF009 (it is frozen)

    def prepare(self, claims: Sequence[Claim]) -> list[Skip]:
        return [Skip(claim, self.reason) for claim in claims]

    def report(self, undelivered: Sequence[ClaimResult]) -> None:
        """Nothing is tried here, so nothing fails."""
