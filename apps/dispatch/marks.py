"""Reading and writing marks. A transaction that needs a mark waits for any other that has locked it."""

import json
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from django.db import connection
from django.utils import timezone

from apps.base import bulk, sql
from apps.base.clock import ahead_of
from apps.dispatch import models
from apps.events.planning import Mark

# An absent row cannot be locked, so it is made, already expired. The order rules out a deadlock.
_LOCK = """
    INSERT INTO dispatch_mark (key, expires_at) SELECT unnest(%s::text[]) AS key, 'epoch' ORDER BY key
    ON CONFLICT (key) DO UPDATE SET key = excluded.key RETURNING key, value, expires_at, written_at
"""
# On SQLite the transaction already excludes every other writer.
_READ = """
    SELECT key, value, expires_at, written_at FROM dispatch_mark
    WHERE key IN (SELECT value FROM json_each(%s))
"""


def lock_marks(keys: Collection[str]) -> dict[str, Mark]:
    """The marks with these keys, which no other transaction can change until this one ends."""
    if not keys:
        return {}
    if connection.vendor == "postgresql":
        rows = sql.run(_LOCK, list(set(keys)))
    else:
        rows = sql.run(_READ, json.dumps(list(keys)))
    return _as_marks((key, value and json.loads(value), *times) for key, value, *times in rows)


def read_marks(keys: Collection[str]) -> dict[str, Mark]:
    """The marks as they stand, for a reader that changes none and must hold up nobody."""
    rows = models.Mark.objects.filter(key__in=keys)
    return _as_marks(rows.values_list("key", "value", "expires_at", "written_at"))


def save_marks(marks: Mapping[str, Mark]) -> None:
    now = timezone.now()
    rows = [
        bulk.unsaved(models.Mark, key=key, value=mark.value, expires_at=mark.expires_at, written_at=now)
        for key, mark in marks.items()
    ]
    bulk.insert(rows, replacing=True)


def _as_marks(rows: Iterable[tuple[Any, ...]]) -> dict[str, Mark]:
    """A mark from the future is left out. It would merge, cool down or cap events until its time had come."""
    limit = ahead_of(timezone.now())
    return {
        key: Mark(value, _aware(expires_at))
        for key, value, expires_at, written_at in rows
        if written_at is None or _aware(written_at) <= limit
    }


def _aware(moment: datetime) -> datetime:
    """SQLite stores times in UTC, without saying so."""
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
