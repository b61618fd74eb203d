"""The links between a resolved item and the item that resolved it."""

from dataclasses import dataclass

from apps.events.models import Event
from apps.inbox import selectors
from apps.inbox.models import Item
from apps.inbox.readers import Reader

_MOST_LINKED = 10


@dataclass(frozen=True, slots=True)
class Resolution:
    """Only the reader's own items, since not everyone is told of both events."""

    by: Item | None
    of: list[Item]


def resolution_of(reader: Reader, event: Event) -> Resolution:
    mine = Item.objects.filter(selectors.is_for(reader)).select_related("event")
    mine = mine.defer("event__data", "event__decisions").order_by("-pk")
    resolved = Event.objects.filter(resolved_by=event.uid).order_by("-uid").values_list("uid", flat=True)
    return Resolution(
        by=mine.filter(event=event.resolved_by).first() if event.resolved_by else None,
        of=list(mine.filter(event__in=list(resolved[:_MOST_LINKED]))),
    )
