"""What a reader sees in a workspace's inbox."""

from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet

from apps.base.errors import NotFound
from apps.events.levels import Level
from apps.inbox import search
from apps.inbox.models import Item, Receipt
from apps.inbox.readers import Reader
from apps.workspaces import access
from apps.workspaces.models import Workspace


@dataclass(frozen=True, slots=True)
class Filters:
    unread: bool | None = None
    level: Level | None = None
    source: str = ""
    q: str = ""


class Position(NamedTuple):
    """An item's place in the order: highest level first, then newest."""

    level: int
    id: int


class Page(NamedTuple):
    items: list[Item]
    # Where the next page starts after, if there is one.
    last: Position | None


def is_unread(reader: Reader) -> Q:
    if reader.profile is None:
        return Q(unread=True)
    return Q(~Exists(Receipt.objects.filter(item=OuterRef("pk"), profile=reader.profile)), closed=False)


def is_for(reader: Reader) -> Q:
    return Q(recipient=reader.person) | Q(recipient=None)


def item(reader: Reader, workspace: Workspace, item_id: str) -> Item:
    """One of the reader's items, with `read` as it is under their profile."""
    number = int(item_id) if item_id.isdecimal() and len(item_id) < 19 else 0
    found = _items(reader, workspace).filter(is_for(reader), pk=number).first()
    if found is None:
        raise NotFound("Your inbox in this workspace has no such item. It may have been pruned.")
    return found


def page(
    reader: Reader, workspace: Workspace, filters: Filters, limit: int, after: Position | None = None
) -> Page:
    """The items that follow `after`, each with `read`. A late page costs what the first does."""
    matching = _items(reader, workspace).filter(_matches(reader, filters))
    found: list[Item] = []
    for stretch in _stretches(filters, after):
        found += _newest(matching.filter(stretch), reader, limit + 1 - len(found))
        if len(found) > limit:
            return Page(found[:limit], Position(found[limit - 1].level, found[limit - 1].pk))
    return Page(found, None)


def _items(reader: Reader, workspace: Workspace) -> QuerySet[Item]:
    access.require_member(reader.person, workspace)
    items = Item.objects.filter(workspace=workspace).select_related("event", "workspace", "read_by")
    return items.defer("event__data", "event__decisions").annotate(read=~is_unread(reader))


def _matches(reader: Reader, filters: Filters) -> Q:
    condition = search.containing(filters.q)
    if filters.unread is not None:
        condition &= is_unread(reader) if filters.unread else ~is_unread(reader)
    if filters.source:
        condition &= Q(event__source=filters.source)
    return condition


def _stretches(filters: Filters, after: Position | None) -> list[Q]:
    """What is left of each level, from the highest down."""
    levels = sorted(Level, reverse=True) if filters.level is None else [filters.level]
    return [
        Q(level=level, pk__lt=after.id) if after and level == after.level else Q(level=level)
        for level in levels
        if after is None or level <= after.level
    ]


def _newest(items: QuerySet[Item], reader: Reader, limit: int) -> list[Item]:
    # Apart, own and shared items are each one range of an index; together they would have to be sorted.
    # PostgreSQL sees that for a null recipient only if the order names the column.
    in_order = items.order_by("-recipient_id", "-pk")
    both = [*in_order.filter(recipient=reader.person)[:limit], *in_order.filter(recipient=None)[:limit]]
    return sorted(both, key=attrgetter("pk"), reverse=True)[:limit]
