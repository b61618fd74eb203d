"""One poll of one outbox, under a lease."""

from datetime import timedelta

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from apps.base.documents import storable
from apps.connectors.client import ConnectorError
from apps.connectors.models import Connector, Poll
from apps.connectors.outbox import FEW_EVENTS, MAX_EVENTS, Page, read_page
from apps.dispatch.pipeline import ingest
from apps.events.incoming import Status
from apps.intake.polling.events import read_outbox_event
from apps.intake.polling.leases import lease_end, still_held
from apps.intake.polling.report import Report, count, losses
from apps.workspaces.notices import announce

READS_ON = 5
FAILURE_SERIES = 3


def run(poll: Poll) -> None:
    report = Report(first=poll.cursor is None)
    try:
        _read_pages(poll, report)
    except ConnectorError as error:
        report.failure = error
    _finish(poll, report)


def _read_pages(poll: Poll, report: Report) -> None:
    cursor, max_events = poll.cursor, _page_size(poll)
    for _ in range(1 + READS_ON):
        page = read_page(poll.connector, cursor, max_events)
        if not (_store(poll, page, report) and page.has_more):
            return
        cursor = page.cursor


def _page_size(poll: Poll) -> int:
    """An answer that failed may have been too large, and would be so for ever."""
    if not poll.failures_in_a_row or poll.answered_at != poll.polled_at:
        return MAX_EVENTS
    return FEW_EVENTS if poll.failures_in_a_row == 1 else 1


@transaction.atomic
def _store(poll: Poll, page: Page, report: Report) -> bool:
    """The events and the cursor past them commit together, and only while the lease holds."""
    connector = poll.connector
    if not still_held(poll).update(due_at=lease_end()):
        return False
    results = ingest(connector.workspace, [read_outbox_event(raw, connector.name) for raw in page.events])
    still_held(poll).update(
        cursor=page.cursor,
        taken=F("taken") + count(results, Status.ACCEPTED),
        dropped=F("dropped") + count(results, Status.REJECTED),
    )
    if lost := losses(page, results):
        _announce(connector, "sync.run_with_losses", f"Events from {connector.name} were lost", lost)
    report.add(page, results)
    return True


@transaction.atomic
def _finish(poll: Poll, report: Report) -> None:
    now, wait, failure = timezone.now(), report.next_wait(poll.wait_seconds), report.failure
    held = still_held(poll).update(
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
    """Each is said once, as it begins. A connector never polled did answer when it was installed."""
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
