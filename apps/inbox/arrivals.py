"""How events reach the inbox. The pipeline calls these inside its own transaction."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from uuid import UUID

from django.db.models import Case, F, When

from apps.base import bulk
from apps.inbox import changes, stamps
from apps.inbox.models import Item, Receipt


def add(items: Sequence[Item]) -> None:
    """Stamp and write unsaved items."""
    if not items:
        return
    stamp = stamps.take()
    for item in items:
        item.stamp = stamp
    bulk.insert(items)
    changes.announce(items)


def repeat(counts: Mapping[UUID, int], now: datetime) -> None:
    """Raise the counters of each first event's items, and make them unread under every profile."""
    if not counts:
        return
    changes.update(
        Item.objects.filter(event__in=list(counts)),
        count=F("count") + _rise(counts),
        repeated_at=now,
        unread=True,
        closed=False,
        read_by=None,
        stamp=stamps.take(),
    )
    # After the update, whose locks have waited out any acknowledgement that was under way.
    Receipt.objects.filter(item__event__in=list(counts)).delete()


def _rise(counts: Mapping[UUID, int]) -> Case:
    by_count = defaultdict(list)
    for uid, count in counts.items():
        by_count[count].append(uid)
    return Case(*(When(event__in=uids, then=count) for count, uids in by_count.items()))
