"""People have read all but the latest, and have answered some events at once."""

from datetime import timedelta
from uuid import UUID

from django.db.models import F, QuerySet

from apps.inbox.models import Item
from apps.inbox.readers import Reader
from apps.inbox.services import acknowledge
from notifyhub.demo.stage import Stage

UNREAD_FOR = timedelta(hours=12)


def answer(stage: Stage, name: str, event: UUID) -> None:
    acknowledge(Reader(stage.people[name]), Item.objects.filter(event=event))
    _backdate(Item.objects.filter(event=event), timedelta(minutes=2))


def catch_up(stage: Stage) -> None:
    older = Item.objects.filter(workspace=stage.workspace, created_at__lt=stage.now - UNREAD_FOR)
    # The first to read a shared item clears it for everyone, and that should be a dispatcher.
    for person in (stage.people["tomas"], *stage.people.values()):
        acknowledge(Reader(person), older)
    _backdate(older.filter(acknowledged_at__gte=stage.now), UNREAD_FOR)


def _backdate(items: QuerySet[Item], after: timedelta) -> None:
    """Acknowledging reads the clock, which would put all of it at the end of the events' timelines."""
    items.exclude(acknowledged_at=None).update(acknowledged_at=F("created_at") + after)
