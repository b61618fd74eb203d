"""The bell and Home's Needs you: what is unread, and clearing exactly what was shown."""

from dataclasses import dataclass
from typing import Literal

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from apps.base.deadlocks import retry_on_deadlock
from apps.base.errors import Conflict
from apps.events.levels import Level
from apps.events.models import Event
from apps.inbox import selectors, services, snapshots
from apps.inbox.models import Item
from apps.inbox.selectors import Reader
from apps.inbox.snapshots import Snapshot
from apps.workspaces import access
from apps.workspaces.models import Profile, Workspace

Surface = Literal["bell", "home"]
VISIBLE = 20


@dataclass(frozen=True, slots=True)
class View:
    """One list, as one reader sees it. No workspace, or no source profile, means all of them."""

    reader: Reader
    surface: Surface
    workspace: Workspace | None = None
    source_profile: Profile | None = None

    @property
    def name(self) -> str:
        """Tells this list from every other, so that a snapshot is good for it alone."""
        parts = (self.reader.person, self.reader.profile, self.workspace, self.source_profile)
        return ":".join([self.surface, *(str(part.pk) if part else "" for part in parts)])


@dataclass(frozen=True, slots=True)
class Attention:
    snapshot: str
    total: int
    items: list[Item]
    # How many of the `total` have an escalation pending, which clearing them stops.
    stops_escalations: int


def attention(view: View, limit: int = VISIBLE) -> Attention:
    """The first `limit` unread items, highest level first, then newest, and a snapshot of them all."""
    if view.workspace:
        access.require_member(view.reader.person, view.workspace)
    with snapshots.one_moment() as horizon:
        workspaces = _workspaces(view)
        halves = selectors.own_and_shared(_within(view, workspaces).filter(_listed(view)), view.reader)
        counts = [half.aggregate(all=Count("*"), pending=Count("escalates_at")) for half in halves]
        filled = [half for half, count in zip(halves, counts, strict=True) if count["all"]]
        items = _first(filled, view.reader, limit)
    return Attention(
        snapshot=Snapshot(workspaces, horizon).token(view.name),
        total=sum(count["all"] for count in counts),
        items=items,
        stops_escalations=sum(count["pending"] for count in counts),
    )


def acknowledge(view: View, snapshot: str, item_id: str | int | None = None) -> None:
    """Clear all that the snapshot holds, or one item of it. What came or repeated since stays unread."""
    taken = Snapshot.read(snapshot, view.name)
    workspaces = [pk for pk in _workspaces(view) if pk in taken.workspaces]
    items = _within(view, workspaces).filter(taken.horizon.covers("stamp"))
    if item_id is not None:
        items = items.filter(selectors.is_for(view.reader), pk=selectors.number(str(item_id)))
        cleared_since = ~selectors.is_unread(view.reader) & ~taken.horizon.covers("cleared_stamp")
        if not items.filter(_listed(view) | cleared_since).exists():
            raise Conflict("This item was not in the list, or has changed. Load the list again.", attr="id")
    if workspaces:
        # Repeats lock the same rows in another order.
        retry_on_deadlock(services.acknowledge)(view.reader, items.filter(_listed(view)))


def _workspaces(view: View) -> list[int]:
    joined = access.workspaces_of(view.reader.person).values_list("pk", flat=True)
    return [pk for pk in joined if view.workspace is None or pk == view.workspace.pk]


def _within(view: View, workspaces: list[int]) -> QuerySet[Item]:
    items = Item.objects.filter(workspace__in=workspaces)
    if view.source_profile is None:
        return items
    # A join would move an update's conditions into a subquery, which PostgreSQL does not test again after
    # waiting for a row. An item that repeated meanwhile would be cleared.
    return items.filter(Exists(Event.objects.filter(pk=OuterRef("event"), profile=view.source_profile.name)))


def _listed(view: View) -> Q:
    unread = selectors.is_unread(view.reader)
    if view.surface == "bell":
        return unread
    return unread & (Q(level__gte=Level.ATTENTION) | Q(escalates_at__isnull=False))


def _first(halves: list[QuerySet[Item]], reader: Reader, limit: int) -> list[Item]:
    places = [
        place
        for half in halves
        for place in half.order_by("-level", "-pk").values_list("level", "pk")[:limit]
    ]
    return selectors.in_order(reader, [pk for _, pk in sorted(places, reverse=True)[:limit]])
