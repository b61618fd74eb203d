from dataclasses import dataclass, field

from apps.delivery.models import Line
from apps.events.incoming import Result, Status
from apps.events.models import Event
from apps.inbox.models import Item


@dataclass(slots=True)
class Draft:
    """An event and all that follows from it, none of it saved yet."""

    event: Event
    lines: list[Line] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)

    def result(self) -> Result:
        merged = self.event.merged_into is not None
        return Result(Status.ACCEPTED, str(self.event.uid), merged, len(self.items), len(self.lines))
