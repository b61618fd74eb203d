"""Polling connectors' outboxes: when they are due, and when an admin asks."""

import threading
import time

from django.db import connection
from django.utils import timezone

from apps.base.errors import Conflict, Invalid
from apps.base.trouble import Trouble
from apps.connectors.models import Connector, Poll
from apps.intake.polling import reading
from apps.intake.polling.leases import LEASE, lease
from apps.workspaces import access
from apps.workspaces.access import Actor

# In each process. A poll has a thread and a database connection of its own.
AT_ONCE = 32
_LOOK_AGAIN_SECONDS = 0.05

_slots = threading.BoundedSemaphore(AT_ONCE)


def start_due_polls() -> list[threading.Thread]:
    """It waits for none of them, so a connector that hangs delays no other."""
    due = Poll.objects.filter(due_at__lte=timezone.now()).order_by("due_at").values_list("pk", flat=True)
    threads = []
    for connector_id in due[:AT_ONCE]:
        if _slots.acquire(blocking=False):
            threads.append(
                threading.Thread(target=_poll_if_due, args=[connector_id], name="poll", daemon=True)
            )
            threads[-1].start()
    return threads


def _poll_if_due(connector_id: int) -> None:
    with Trouble(f"The poll of connector {connector_id}"):
        if poll := lease(connector_id):
            reading.run(poll)
    _slots.release()
    connection.close()


def poll_now(actor: Actor, connector: Connector) -> Poll:
    """Read the outbox, and say how it went. The connector's failure is the poll's `error`, not a refusal."""
    access.require_admin(actor, connector.workspace)
    reading.run(_lease_in_turn(connector))
    return _poll_of(connector)


def _lease_in_turn(connector: Connector) -> Poll:
    """A poll under way may have begun before what the admin is waiting for, so another follows it."""
    deadline = time.monotonic() + LEASE.total_seconds()
    while not (poll := lease(_poll_of(connector).pk, early=True)):
        if time.monotonic() > deadline:
            raise Conflict(f"{connector.name} is still being polled. Try again in a minute.")
        time.sleep(_LOOK_AGAIN_SECONDS)
    return poll


def _poll_of(connector: Connector) -> Poll:
    poll = Poll.objects.filter(connector=connector).first()
    if poll is None:
        raise Invalid(f"{connector.name} has no outbox to poll. Give it one first.", code="no_outbox")
    return poll
