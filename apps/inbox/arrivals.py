"""How events reach the inbox. The pipeline calls these inside its own transaction."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Case, F, QuerySet, When

from apps.base import bulk
from apps.inbox import services, snapshots
from apps.inbox.models import Item, Receipt


def add(items: Sequence[Item]) -> None:
    """Stamp and write unsaved items."""
    if not items:
        return
    stamp = snapshots.take_stamp()
    for item in items:
        item.stamp = stamp
    bulk.insert(items)
    services.nudge_readers(items)


def repeat(
    counts: Mapping[UUID, int], now: datetime, *, quietly: bool = False, leave_out: Sequence[int] = ()
) -> None:
    """Raise the counters of each first event's items and, unless `quietly`, make them unread again.

    `leave_out` has the ids of items that stay as they are.
    """
    if counts:
        items = Item.objects.filter(event__in=list(counts)).exclude(pk__in=leave_out)
        change = services.update_and_nudge if quietly else _make_unread
        change(items, count=F("count") + _rise(counts), repeated_at=now)


def close(uids: Sequence[UUID]) -> None:
    """Clear these events' items under every profile. Nobody has acknowledged them by that."""
    items = Item.objects.filter(event__in=uids)
    services.update_and_nudge(
        items, unread=False, closed=True, escalates_at=None, cleared_stamp=snapshots.take_stamp()
    )


def revise(items: Sequence[Item]) -> None:
    """Write what a later wave changed on stored items. Their read state is left to their readers."""
    bulk.update(items, "causes", "level", "escalation", "escalates_at")
    services.nudge_readers(items)


def bring_back(items: Sequence[Item]) -> None:
    if items:
        _make_unread(Item.objects.filter(pk__in=[item.pk for item in items]))


def _make_unread(items: QuerySet[Item], **more: Any) -> None:
    services.update_and_nudge(
        items, unread=True, closed=False, read_by=None, stamp=snapshots.take_stamp(), **more
    )
    # After the update, whose locks have waited out any acknowledgement that was under way.
    Receipt.objects.filter(item__in=items).delete()


def _rise(counts: Mapping[UUID, int]) -> Case:
    by_count = defaultdict(list)
    for uid, count in counts.items():
        by_count[count].append(uid)
    return Case(*(When(event__in=uids, then=count) for count, uids in by_count.items()))
