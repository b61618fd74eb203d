"""What a match would make of the latest events, under today's ceilings."""

from dataclasses import dataclass
from functools import cache

from apps.events.levels import Level
from apps.events.models import Event
from apps.events.reasons import Reason
from apps.routing.matching import Match
from apps.routing.models import Source
from apps.routing.pages.routes.draft import Stored
from apps.workspaces.models import Workspace

LOOKED_AT = 200


@dataclass(frozen=True, slots=True)
class Catch:
    taken: list[Event]
    # Those that only their source's ceiling keeps out.
    capped: list[Event]

    @property
    def capped_sources(self) -> list[str]:
        return sorted({event.source for event in self.capped})


def recent_events(workspace: Workspace) -> list[Event]:
    """Personal events are dropped after the limit, so that a flood of them cannot lengthen the search."""
    ceilings = dict(Source.objects.filter(workspace=workspace).values_list("name", "ceiling"))
    latest = Event.objects.filter(workspace=workspace).defer("data", "decisions").order_by("-uid")
    events = [event for event in latest[:LOOKED_AT] if not event.private]
    for event in events:
        event.routed_level = min(event.level, ceilings.get(event.source, Level.INFO))
    return events


def catch_of(stored: Stored, events: list[Event]) -> Catch:
    match = Match.read(stored)
    concerns = cache(match.concerns)
    concerned = [event for event in events if concerns(event.name, event.source)]
    return Catch(
        taken=[event for event in concerned if not match.declines(event)],
        capped=[event for event in concerned if match.declines(event) is Reason.CEILING],
    )
