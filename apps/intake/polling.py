"""Polls connectors' outboxes for events, when a poll is due and when an admin asks.

A poll runs under a lease, so that one worker at a time reads an outbox. If that worker dies, the lease runs
out and the poll is due again.
"""

import math
import secrets
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.db import connection, transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from apps.base.background import ErrorBoundary
from apps.base.documents import storable
from apps.base.errors import Conflict, Invalid
from apps.connectors.client.errors import ConnectorError
from apps.connectors.models import Connector, Poll
from apps.connectors.outbox import FEW_EVENTS, MAX_EVENTS, Page, read_page
from apps.dispatch.pipeline import ingest
from apps.events.incoming import Incoming, Rejected, Result, Status
from apps.intake.fields import read_translated, rejected
from apps.workspaces import access
from apps.workspaces.access import Actor
from apps.workspaces.notices import announce

# How many polls one process runs at once. Each has a thread and a database connection of its own.
AT_ONCE = 32
_LOOK_AGAIN_SECONDS = 0.05

_slots = threading.BoundedSemaphore(AT_ONCE)

# This is longer than reading one page may take, and each page renews it.
LEASE = timedelta(seconds=90)

# When an outbox says that it has more, one poll reads this many pages after the first.
EXTRA_PAGES = 5
# Admins are told when this many polls have failed in a row.
FAILURE_SERIES = 3

NOTIFICATION = "ai.nimblebrain/notification"

_ORIGINS = {"id": "eventId", "time": "timestamp", "link": "link.resource"}

# The seconds between two polls.
SHORTEST_WAIT, USUAL_WAIT, LONGEST_WAIT = 15, 60, 300
GAP = "The outbox reported a gap: it no longer holds some events that were never read."


def start_due_polls() -> list[threading.Thread]:
    """Start each poll on a thread and return at once, so that a connector that hangs delays no other."""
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
    with ErrorBoundary(f"The poll of connector {connector_id}"):
        if poll := lease(connector_id):
            run(poll)
    _slots.release()
    connection.close()


def poll_now(actor: Actor, connector: Connector) -> Poll:
    """Read the outbox now. If the connector fails, nothing is raised: the poll's `error` says why."""
    access.require_admin(actor, connector.workspace)
    run(_wait_for_lease(connector))
    return _poll_of(connector)


def _wait_for_lease(connector: Connector) -> Poll:
    """Wait for a running poll to end. It may have begun too early to see the event that the admin expects."""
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


def lease(connector_id: int, *, early: bool = False) -> Poll | None:
    """Lease the poll if it is due. With `early` it need not be due, as long as nobody else holds it."""
    due = Q(due_at__lte=timezone.now())
    free = Poll.objects.filter((due | Q(token=None)) if early else due, pk=connector_id)
    token = secrets.randbits(63)
    # Read before updating, or a caller that waits for the lease would keep taking SQLite's write lock.
    if not (free.exists() and free.update(token=token, due_at=_lease_end())):
        return None
    return Poll.objects.select_related("connector__workspace").filter(pk=connector_id, token=token).first()


def _lease_end() -> datetime:
    return timezone.now() + LEASE


def _still_held(poll: Poll) -> QuerySet[Poll]:
    """The poll's row, unless another worker has taken over or the connector is gone."""
    return Poll.objects.filter(pk=poll.pk, token=poll.token)


@dataclass(slots=True)
class Report:
    """How one poll went. That gives the text for the connector's page, and the wait until the next poll."""

    first: bool = False
    pages: int = 0
    taken: int = 0
    repeats: int = 0
    losses: str = ""
    last_page: Page | None = None
    failure: ConnectorError | None = None

    def add(self, page: Page, results: Sequence[Result]) -> None:
        self.pages += 1
        self.last_page = page
        self.taken += _count(results, Status.ACCEPTED)
        self.repeats += _count(results, Status.DUPLICATE)
        self.losses = _losses(page, results) or self.losses

    def trouble(self) -> str:
        return storable(" ".join(self._troubles()))

    def _troubles(self) -> Iterator[str]:
        if self.failure:
            yield self.failure.detail
        elif self.last_page and self.last_page.has_more:
            yield f"The outbox still said hasMore after {self.pages} pages. The rest waits for the next poll."
        if self.losses:
            yield self.losses
        if self.repeats:
            yield f"The outbox repeated {_events(self.repeats)}. Repeats are ignored."

    def next_wait(self, last_wait: int) -> int:
        return math.ceil(min(max(self._wanted_wait(last_wait), SHORTEST_WAIT), LONGEST_WAIT))

    def _wanted_wait(self, last_wait: int) -> float:
        backed_off = max(2 * last_wait, USUAL_WAIT)
        if self.failure or self.last_page is None:
            return backed_off
        if self.last_page.has_more and self.taken:
            return SHORTEST_WAIT
        if self.last_page.next_poll_seconds is not None:
            return self.last_page.next_poll_seconds
        return USUAL_WAIT if self.taken or self.first else backed_off


def run(poll: Poll) -> None:
    report = Report(first=poll.cursor is None)
    try:
        _read_pages(poll, report)
    except ConnectorError as error:
        report.failure = error
    _finish(poll, report)


def _read_pages(poll: Poll, report: Report) -> None:
    cursor, max_events = poll.cursor, _page_size(poll)
    for _ in range(1 + EXTRA_PAGES):
        page = read_page(poll.connector, cursor, max_events)
        if not (_store(poll, page, report) and page.has_more):
            return
        cursor = page.cursor


def _page_size(poll: Poll) -> int:
    """Ask for fewer events after a bad answer. If it was too large, the same request would fail for ever."""
    if not poll.failures_in_a_row or poll.answered_at != poll.polled_at:
        return MAX_EVENTS
    return FEW_EVENTS if poll.failures_in_a_row == 1 else 1


@transaction.atomic
def _store(poll: Poll, page: Page, report: Report) -> bool:
    """The events and the cursor past them commit together, and only while the lease holds."""
    connector = poll.connector
    if not _still_held(poll).update(due_at=_lease_end()):
        return False
    results = ingest(connector.workspace, [_read_event(raw, connector.name) for raw in page.events])
    _still_held(poll).update(
        cursor=page.cursor,
        taken=F("taken") + _count(results, Status.ACCEPTED),
        dropped=F("dropped") + _count(results, Status.REJECTED),
    )
    if lost := _losses(page, results):
        _announce(connector, "sync.run_with_losses", f"Events from {connector.name} were lost", lost)
    report.add(page, results)
    return True


@transaction.atomic
def _finish(poll: Poll, report: Report) -> None:
    now, wait, failure = timezone.now(), report.next_wait(poll.wait_seconds), report.failure
    held = _still_held(poll).update(
        token=None,
        due_at=now + timedelta(seconds=wait),
        wait_seconds=wait,
        polled_at=now,
        answered_at=poll.answered_at if failure and failure.unreachable else now,
        failures_in_a_row=poll.failures_in_a_row + 1 if failure else 0,
        error=report.trouble(),
    )
    if held and failure:
        _announce_failure(poll, failure)


def _announce_failure(before: Poll, failure: ConnectorError) -> None:
    """Announce an outage when it begins, and a series of failures once, at its third poll.

    A connector was up until now if it answered its last poll. One that was never polled has neither time set
    and counts as up too, since it answered when it was installed.
    """
    connector = before.connector
    if failure.unreachable and before.answered_at == before.polled_at:
        _announce(connector, "sync.source_down", f"{connector.name} cannot be reached", failure.detail)
    if before.failures_in_a_row + 1 == FAILURE_SERIES:
        title = f"{FAILURE_SERIES} polls of {connector.name} failed in a row"
        _announce(connector, "sync.failure_series", title, failure.detail)


def _announce(connector: Connector, name: str, title: str, body: str) -> None:
    announce(
        connector.workspace_id, name, title=title, body=storable(body), subject=f"connector/{connector.name}"
    )


def _read_event(raw: object, source: str) -> Incoming | Rejected:
    """Translate an outbox's event to notifyhub's fields, so that it is checked like any other."""
    if not isinstance(raw, dict):
        return rejected("An event must be a JSON object.")
    if raw.get("eventId") in (None, ""):
        return rejected("An event needs an id, by which a repeat is known.", "eventId", "required")
    meta = raw.get("_meta") or {}
    shown = (meta.get(NOTIFICATION) or {}) if isinstance(meta, dict) else None
    if not isinstance(shown, dict):
        return rejected(f'This must be an object, and so must its "{NOTIFICATION}".', "_meta")
    link = shown.get("link")
    fields = {
        "id": raw["eventId"],
        "name": raw.get("name"),
        "time": raw.get("timestamp"),
        "data": raw.get("data"),
        "link": link.get("resource") if isinstance(link, dict) else link,
        **{field: shown.get(field) for field in ("level", "title", "subject", "body")},
    }
    event = read_translated(fields, source, _ORIGINS)
    return replace(event, from_outbox=True) if isinstance(event, Incoming) else event


def _count(results: Sequence[Result], status: Status) -> int:
    return sum(result.status == status for result in results)


def _losses(page: Page, results: Sequence[Result]) -> str:
    """What was lost of this page, if anything."""
    said = [GAP] if page.truncated else []
    if faults := [result.errors[0] for result in results if result.errors]:
        field = f" in {faults[0].attr[:100]}" if faults[0].attr else ""
        said.append(f"Dropped {_events(len(faults))} of a page. The first fault{field}: {faults[0].detail}")
    return " ".join(said)


def _events(number: int) -> str:
    return "1 event" if number == 1 else f"{number:,} events"
