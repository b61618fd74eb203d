"""Forgets what is past keeping, in transactions short enough that intake does not notice."""

import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet

from apps.delivery.models import WAITING, Line
from apps.dispatch.models import Mark
from apps.events.models import Event
from apps.events.uids import first_uid_at

BATCH_SIZE = 200
# SQLite's writers poll for the lock, so they get it only if it is left free for a while.
PAUSE_SECONDS = 0.1


def prune(now: datetime) -> None:
    """Delete expired marks, and old events with their items and lines, unless a line is still waiting."""
    oldest_kept = first_uid_at(now - timedelta(days=settings.NOTIFYHUB_RETENTION_DAYS))
    for uids in _batches(Event.objects.filter(uid__lt=oldest_kept)):
        _delete_settled(uids)
    expired = Mark.objects.filter(expires_at__lte=now)
    for keys in _batches(expired):
        expired.filter(pk__in=keys).delete()


def _batches(rows: QuerySet[Any]) -> Iterator[list[Any]]:
    keys = rest = rows.order_by("pk").values_list("pk", flat=True)
    while batch := list(rest[:BATCH_SIZE]):
        yield batch
        rest = keys.filter(pk__gt=batch[-1])
        if len(batch) == BATCH_SIZE:
            time.sleep(PAUSE_SECONDS)


@transaction.atomic
def _delete_settled(uids: list[UUID]) -> None:
    # Locked, so that a replay cannot set a line waiting between this look and the deletion.
    lines = Line.objects.filter(event__in=uids).order_by("pk").select_for_update()
    waiting = {uid for uid, outcome in lines.values_list("event", "outcome") if outcome in WAITING}
    Event.objects.filter(uid__in=set(uids) - waiting).only("uid").delete()
