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


def first_of(event: Event, key: str, catalog: Catalog, facts: Facts, now: datetime) -> UUID | None:
    """The uid of the event that this one repeats. A higher level is news, never a repeat."""
    first = facts.recall(key, now)
    if first is None or event.level > first["level"]:
        return None
    # The window is read anew, so that an admin who shortens it is obeyed at once.
    still_open = now.timestamp() < first["at"] + _window(event, catalog).total_seconds()
    return UUID(first["uid"]) if still_open else None


def open_window(event: Event, catalog: Catalog, now: datetime) -> Mark:
    first = {"uid": str(event.uid), "level": int(event.level), "at": now.timestamp()}
    return Mark(first, now + _window(event, catalog))


def _window(event: Event, catalog: Catalog) -> timedelta:
    # Nothing may merge into an event that has been pruned.
    kept = timedelta(days=settings.NOTIFYHUB_RETENTION_DAYS)
    return min(timedelta(minutes=catalog.entries[event.name].merge_minutes), kept)
