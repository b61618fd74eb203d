"""Fills an installation's inbox. It runs in a process with that installation's settings."""

from itertools import islice

from django.conf import settings
from django.db import connection, transaction
from django.test import Client
from django.utils import timezone

from apps.base import bulk
from apps.events.levels import Level
from apps.events.models import Event
from apps.events.uids import uids_from
from apps.inbox import arrivals
from apps.inbox.models import Item
from apps.workspaces.models import DEFAULT_PROFILE, Person, Workspace

BATCH = 10_000


def fill(username: str, slug: str, items: int) -> str:
    """Give the person `items` items, every tenth unread, and return the cookie of their sign-in."""
    person, workspace = Person.objects.get(username=username), Workspace.objects.get(slug=slug)
    for start in range(0, items, BATCH):
        _add(person, workspace, min(BATCH, items - start))
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("ANALYZE")  # As autovacuum would have, while so many items came.
    client = Client()
    client.force_login(person, settings.AUTHENTICATION_BACKENDS[-1])
    return f"{settings.SESSION_COOKIE_NAME}={client.session.session_key}"


@transaction.atomic
def _add(person: Person, workspace: Workspace, number: int) -> None:
    now = timezone.now()
    text = {"name": "van.late", "title": "Van is late", "source": "api", "profile": DEFAULT_PROFILE}
    events, items = [], []
    for index, uid in enumerate(islice(uids_from(now), number)):
        level = Level.values[index % len(Level)]
        common = {"workspace_id": workspace.pk, "level": level, "created_at": now}
        events.append(bulk.unsaved(Event, uid=uid, routed_level=level, time=now, **text, **common))
        items.append(
            bulk.unsaved(Item, event_id=uid, recipient_id=person.pk, unread=index % 10 == 0, **common)
        )
    bulk.insert(events)
    arrivals.add(items)
