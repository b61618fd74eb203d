"""What the receivers say that they got, and what the ledger says that it sent."""

from typing import NamedTuple

# Each event's id starts with this, and is also its title.
ID_PREFIX = "fault-"


class Target(NamedTuple):
    """One message to one place: a channel, a bridge's route, an address, a device or an inbox."""

    event: str
    place: str
    escalation: bool = False

    def __str__(self) -> str:
        return f"{'the escalation of ' * self.escalation}{self.event} to {self.place}"

    @property
    def is_an_item(self) -> bool:
        return self.place.startswith("inbox")


class Arrival(NamedTuple):
    target: Target
    # A push's tag stands in for one. Slack's format has none, so there it is empty.
    delivery_id: str
    at: float
    # False if the receiver hung, reset the connection or answered with an error.
    taken: bool = True
    # For how many seconds the receiver kept its answer back on purpose.
    delay: float = 0
    # False if it came in a summary.
    alone: bool = True


class Summary(NamedTuple):
    place: str
    # How many events it says that it stands for, and those whose titles it shows.
    total: int
    named: tuple[str, ...]
    delivery_id: str
    at: float
    taken: bool = True
    delay: float = 0


class Line(NamedTuple):
    """A line of the ledger, once the run has settled."""

    target: Target
    # The id of the line that was tried for it, which is its own if it went alone.
    lead: int
    outcome: str = "delivered"
    reason: str = ""
    # Whether the hourly cap held it for a summary.
    capped: bool = False
