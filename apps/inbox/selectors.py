"""Reading items: which ones a reader sees, in what order, and whether they are read."""

import re
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple
from unicodedata import normalize
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from apps.base.errors import Invalid, NotFound
from apps.events.levels import Level
from apps.events.models import Event
from apps.inbox.models import Item, Receipt
from apps.workspaces import access
from apps.workspaces.models import DEFAULT_PROFILE, Person, Profile, Workspace

_SEARCHED_FIELDS = ("title", "body", "subject", "name")

RECENT = 100

_MOST_LINKED = 10


@dataclass(frozen=True, slots=True)
class Reader:
    """A person and the profile that they read as. Read state belongs to the pair."""

    person: Person
    # None stands for the default profile, whose read state is on the item itself.
    profile: Profile | None = None

    @classmethod
    def of(cls, person: Person, profile_name: str = DEFAULT_PROFILE, attr: str = "profile") -> "Reader":
        return cls(person, None if profile_name == DEFAULT_PROFILE else profile_named(profile_name, attr))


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


class Recent(NamedTuple):
    items: list[Item]
    # The `before` that leads to older items, if there are any.
    older: int | None


@dataclass(frozen=True, slots=True)
class Resolution:
    """Only the reader's own items, since not everyone is told of both events."""

    by: Item | None
    of: list[Item]


def profile_named(name: str, attr: str = "profile") -> Profile:
    profile = Profile.objects.filter(name=name).first()
    if profile is None:
        raise Invalid("There is no such profile. Check its name, or ask an operator.", attr=attr)
    return profile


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


def recent(reader: Reader, workspace: Workspace, filters: Filters, before: int | None = None) -> Recent:
    """The most recent 100 items older than the id `before`, highest level first, then newest."""
    matching = _items(reader, workspace).filter(_matches(reader, filters))
    if before is not None:
        matching = matching.filter(pk__lt=before)
    ranges = [
        half.filter(stretch) for half in _newest_first(matching, reader) for stretch in _stretches(filters)
    ]
    ids = sorted(
        (pk for one in ranges for pk in one.values_list("pk", flat=True)[: RECENT + 1]), reverse=True
    )
    return Recent(in_order(reader, ids[:RECENT]), ids[RECENT - 1] if len(ids) > RECENT else None)


def item(reader: Reader, workspace: Workspace, item_id: str) -> Item:
    """One of the reader's items, with `read` as it is under their profile."""
    found = _items(reader, workspace).filter(is_for(reader), pk=number(item_id)).first()
    if found is None:
        raise NotFound("Your inbox in this workspace has no such item. It may have been pruned.")
    return found


def open_item(reader: Reader, id_or_event_uid: str | int | UUID) -> Item:
    """An item in any of the reader's workspaces. A repeat's uid leads to the item that counts it."""
    mine = _rows(reader).filter(is_for(reader), workspace__in=access.workspaces_of(reader.person))
    found = mine.filter(_named(str(id_or_event_uid))).order_by("-level", "-pk").first()
    if found is None:
        raise NotFound("Your inbox has no such item. It may have been pruned, or be someone else's.")
    return found


def resolution_of(reader: Reader, event: Event) -> Resolution:
    mine = Item.objects.filter(is_for(reader)).select_related("event")
    mine = mine.defer("event__data", "event__decisions").order_by("-pk")
    resolved = Event.objects.filter(resolved_by=event.uid).order_by("-uid").values_list("uid", flat=True)
    return Resolution(
        by=mine.filter(event=event.resolved_by).first() if event.resolved_by else None,
        of=list(mine.filter(event__in=list(resolved[:_MOST_LINKED]))),
    )


def is_unread(reader: Reader) -> Q:
    if reader.profile is None:
        return Q(unread=True)
    return Q(~Exists(Receipt.objects.filter(item=OuterRef("pk"), profile=reader.profile)), closed=False)


def is_for(reader: Reader) -> Q:
    return Q(recipient=reader.person) | Q(recipient=None)


def own_and_shared(items: QuerySet[Item], reader: Reader) -> list[QuerySet[Item]]:
    """Apart, each is one range of an index; together they would have to be sorted."""
    return [items.filter(recipient=reader.person), items.filter(recipient=None)]


def number(item_id: str) -> int:
    """An id as it was typed. What cannot be one becomes 0, which no item has."""
    return int(item_id) if item_id.isdecimal() and len(item_id) < 19 else 0


def in_order(reader: Reader, ids: list[int]) -> list[Item]:
    """Items already known to be the reader's, highest level first, then newest."""
    return sorted(_rows(reader).filter(pk__in=ids), key=attrgetter("level", "pk"), reverse=True)


def _containing(text: str) -> Q:
    """Items whose event has every word of `text`, each in any of its searched fields."""
    return Q(*(_has(word) for word in normalize("NFC", text).split()))


def _has(word: str) -> Q:
    pattern = "".join(map(_any_form, word))
    return Q(*((f"event__{field}__regex", pattern) for field in _SEARCHED_FIELDS), _connector=Q.OR)


def _any_form(letter: str) -> str:
    cases = {letter, letter.lower(), letter.upper(), letter.casefold()}
    forms = cases | {normalize("NFD", case) for case in cases}
    return f"(?:{'|'.join(map(re.escape, sorted(forms)))})"


def _items(reader: Reader, workspace: Workspace) -> QuerySet[Item]:
    access.require_member(reader.person, workspace)
    return _rows(reader).filter(workspace=workspace)


def _rows(reader: Reader) -> QuerySet[Item]:
    items = Item.objects.select_related("event", "workspace", "read_by")
    return items.defer("event__data", "event__decisions").annotate(read=~is_unread(reader))


def _named(id_or_event_uid: str) -> Q:
    with suppress(ValueError):
        uid = UUID(id_or_event_uid)
        first = Event.objects.filter(uid=uid).values_list("merged_into", flat=True).first()
        return Q(event__in=[uid, first or uid])
    return Q(pk=number(id_or_event_uid))


def _matches(reader: Reader, filters: Filters) -> Q:
    condition = _containing(filters.q)
    if filters.unread is not None:
        condition &= is_unread(reader) if filters.unread else ~is_unread(reader)
    if filters.source:
        condition &= Q(event__source=filters.source)
    return condition


def _stretches(filters: Filters, after: Position | None = None) -> list[Q]:
    """What is left of each level, from the highest down."""
    levels = sorted(Level, reverse=True) if filters.level is None else [filters.level]
    return [
        Q(level=level, pk__lt=after.id) if after and level == after.level else Q(level=level)
        for level in levels
        if after is None or level <= after.level
    ]


def _newest(items: QuerySet[Item], reader: Reader, limit: int) -> list[Item]:
    both = [one for half in _newest_first(items, reader) for one in half[:limit]]
    return sorted(both, key=attrgetter("pk"), reverse=True)[:limit]


def _newest_first(items: QuerySet[Item], reader: Reader) -> list[QuerySet[Item]]:
    # PostgreSQL sees that the index has this order for a null recipient only if the order names the column.
    return own_and_shared(items.order_by("-recipient_id", "-pk"), reader)
