"""The words in which a check answers for a stopped line: the way that it would go, or what is in the way."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from apps.base.errors import Conflict
from apps.delivery.models import Channel, Line, channel_lane
from apps.events.planning import Policy
from apps.events.reasons import Reason

# Of the lines of these policies, only one takes an event to each place in each wave.
ONCE = (Policy.CATALOG, Policy.RULE)


@dataclass(frozen=True, slots=True)
class Way:
    # One lane, or one for each device of a push that had none yet.
    lanes: tuple[str, ...]
    # Other columns that change, as when a route has a new author.
    changes: Mapping[str, Any] = field(default_factory=dict)
    # It joins its automation's next run.
    batches: bool = False


@dataclass(frozen=True, slots=True)
class Obstacle:
    code: str
    detail: str
    # There is nothing to mend, so no page keeps warning of it.
    lasting: bool = False

    @classmethod
    def for_good(cls, reason: Reason) -> Self:
        return cls(reason.value, reason.label, lasting=True)

    def refusal(self) -> Conflict:
        return Conflict(self.detail, code=self.code)


class Switches:
    """The channels as they are stored now. What is at the end of the lane `once_on` counts as turned on."""

    def __init__(self, once_on: str = "") -> None:
        self.once_on = once_on
        self._channels: dict[int | None, Channel | None] = {}

    def channel(self, pk: int | None) -> Channel | None:
        if pk not in self._channels:
            found = Channel.objects.defer("url", "secret", "headers").filter(pk=pk or 0).first()
            if found and channel_lane(found.pk) == self.once_on:
                found.enabled = True
            self._channels[pk] = found
        return self._channels[pk]

    def closed(self, pk: int | None) -> Obstacle | None:
        channel = self.channel(pk)
        if channel is None:
            detail = "The channel was deleted, so there is nowhere to send to."
            return Obstacle(Reason.CHANNEL_GONE.value, detail, lasting=True)
        if channel.off_because:
            return Obstacle(Reason.CHANNEL_OFF.value, f"{channel.off_because} Replay once it is on.")
        if channel.notification_suppress:
            detail = f"The channel {channel} is suppressed. Replay once that is lifted."
            return Obstacle(Reason.SUPPRESSED.value, detail)
        return None


@dataclass(frozen=True, slots=True)
class Case:
    """A stopped line, which stands for all that are like it."""

    line: Line
    # A rider's is that of its carrier. A line that was skipped before it entered a lane has none.
    lane: str
    # No other line of its event and route leads to the same tool or, if it is for one, to an automation.
    alone: bool
    # If it is part of a run, it may go again in that run.
    keeps_run: bool


Check = Callable[[Case], Way | Obstacle]
