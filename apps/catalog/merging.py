"""Repeats merge: within an entry's window, the same event again raises a counter and sends nothing."""

from datetime import datetime, timedelta
from uuid import UUID

from django.conf import settings

from apps.catalog.models import OTHER
from apps.catalog.policy import Catalog
from apps.events.models import Event
from apps.events.planning import Facts, Mark, digest


def merge_key(event: Event, catalog: Catalog) -> str | None:
    """The mark that this event shares with its repeats, if it merges at all."""
    if event.type == OTHER or not catalog.entries[event.name].merge_minutes:
        return None
    return digest("merge", event.workspace_id, event.name, event.topic, event.to_id, event.is_notice)


def merge(event: Event, catalog: Catalog, facts: Facts, now: datetime) -> bool:
    """Point the event at the one that it repeats, if there is one."""
    key = merge_key(event, catalog)
    first = key and facts.recall(key, now)
    # A higher level is news, and so is what nobody was told of because of a silence that is over.
    if not first or event.level > first["level"] or (first.get("silenced") and not event.silenced):
        return False
    # The window is read anew, so that an admin who shortens it is obeyed at once.
    if now.timestamp() < first["at"] + _window(event, catalog).total_seconds():
        event.merged_into = UUID(first["uid"])
    return event.merged_into is not None


def open_window(event: Event, catalog: Catalog, now: datetime) -> dict[str, Mark]:
    if (key := merge_key(event, catalog)) is None:
        return {}
    first = {
        "uid": str(event.uid),
        "level": int(event.level),
        "at": now.timestamp(),
        "silenced": event.silenced,
    }
    return {key: Mark(first, now + _window(event, catalog))}


def _window(event: Event, catalog: Catalog) -> timedelta:
    # Nothing may merge into an event that has been pruned.
    kept = timedelta(days=settings.NOTIFYHUB_RETENTION_DAYS)
    return min(timedelta(minutes=catalog.entries[event.name].merge_minutes), kept)
