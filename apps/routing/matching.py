"""The match of a route or an automation, which says what events it takes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from apps.events.levels import Level, read_level
from apps.events.matching import Glob
from apps.events.models import Event
from apps.events.reasons import Reason


@dataclass(frozen=True, slots=True)
class Match:
    """A source, a pattern for the name and a lowest level. A part that is empty takes every event."""

    source: str
    name: Glob | None
    level: Level

    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> Self:
        name = Glob(stored["name"]) if stored.get("name") else None
        return cls(stored.get("source") or "", name, read_level(stored.get("level")) or Level.INFO)

    def concerns(self, name: str, source: str) -> bool:
        """Whether the match is about events of this name and source at all.

        A match with a name pattern concerns the events of that name, from any source. One without concerns
        the events of its source. A route stores why it declined an event only if the event concerns it.
        Otherwise every event would store a decision for each unrelated route.
        """
        return self.name.matches(name) if self.name else self.source in ("", source)

    def declines(self, event: Event) -> Reason | None:
        """Say why the match does not take an event that it concerns, or None if it does.

        It compares the routed level, which is the event's level lowered to its source's ceiling.
        """
        if self.source not in ("", event.source):
            return Reason.OTHER_SOURCE
        if event.routed_level < self.level:
            return Reason.CEILING if event.level >= self.level else Reason.LEVEL
        return None

    def takes(self, event: Event) -> bool:
        return self.concerns(event.name, event.source) and not self.declines(event)


def describe(match: Mapping[str, Any]) -> str:
    """Name a route by its match, since it has no name: "domain.* from crm at attention or above"."""
    source = f" from {match['source']}" if match.get("source") else ""
    level = f" at {match['level']} or above" if read_level(match.get("level")) else ""
    return f"{match.get('name') or 'Any event'}{source}{level}"
