"""One worker at a time reads an outbox. If it dies, its lease runs out and the poll is due again."""

import secrets
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.connectors.models import Poll

# Longer than one read may take. Each page renews it.
LEASE = timedelta(seconds=90)


def lease(connector_id: int, *, early: bool = False) -> Poll | None:
    """The poll, if it is due. With `early`, also if it is not, as long as nobody holds it."""
    due = Q(due_at__lte=timezone.now())
    free = Poll.objects.filter((due | Q(token=None)) if early else due, pk=connector_id)
    token = secrets.randbits(63)
    # Looking first keeps whoever waits for it from taking SQLite's write lock.
    if not (free.exists() and free.update(token=token, due_at=lease_end())):
        return None
    return Poll.objects.select_related("connector__workspace").filter(pk=connector_id, token=token).first()


def lease_end() -> datetime:
    return timezone.now() + LEASE


def still_held(poll: Poll) -> QuerySet[Poll]:
    """Its row, unless another worker has taken over or the connector is gone."""
    return Poll.objects.filter(pk=poll.pk, token=poll.token)
