"""Fills an installation with past alerts, by publishing one and copying its rows."""

from benchmarks.kit.inside import call_inside
from tests.support.installation import Installation
from tests.support.remote import publish, wait_until_settled

STORED_SOURCE = "past"
_ALERT = {
    "name": "alert.firing",
    "id": "1",
    "source": STORED_SOURCE,
    "title": "The disk is full",
    "subject": "db-1",
    "data": {"labels": {"alertname": "DiskFull", "instance": "db-1"}},
}


def store_alerts(hub: Installation, events: int, *, unread: int = 0, days_ago: int = 0) -> None:
    """Store `events` alerts, each with the items and lines that the installation's settings give one."""
    publish(hub, _ALERT)
    wait_until_settled(hub)
    call_inside(hub, "growth.repeat_latest_event", events - 1, unread - 1, days_ago)
