"""Gives an installation a long history of alerts, by writing straight to its database."""

from datetime import datetime
from itertools import islice
from uuid import uuid4

from django.db import transaction
from django.utils import timezone

from apps.base import bulk
from apps.events.levels import Level
from apps.events.models import Alert, Event, uids_from
from benchmarks.kit.growth import BATCH, SPAN, changed, tidy_up

EVENTS_PER_RESOLVED_ALERT = 4
SOURCES = 20


def copy_latest_alert(events: int, still_open: int) -> None:
    """Store copies of the latest alert, with its responders, until there are about `events` events.

    The last `still_open` have one event and the alert's pending escalation. Those before them are resolved.
    """
    alert = Alert.objects.latest("pk")
    event, responders, timers = alert.events.get(), list(alert.responders.all()), list(alert.timers.all())
    resolved, start = (events - still_open) // EVENTS_PER_RESOLVED_ALERT, timezone.now() - SPAN
    total = resolved + still_open
    for first in range(0, total, BATCH):
        alerts: list[Alert] = []
        stored: list[Event] = []
        for number in range(first, min(total, first + BATCH)):
            at, is_over = start + SPAN * number / total, number < resolved
            uids = list(islice(uids_from(at), EVENTS_PER_RESOLVED_ALERT if is_over else 1))
            alerts.append(twin := _numbered(alert, number, at))
            twin.id = twin.latest_uid = uids[0]
            if is_over:
                twin.end(at, uids[-1])
            same = {"alert_id": twin.id, "identity": None, "time": at, "created_at": at}
            stored += [changed(event, uid=uid, **same) for uid in uids]
        pending = [one for one in alerts if not one.is_resolved]
        with transaction.atomic():
            bulk.insert(alerts)
            bulk.insert(stored)
            bulk.insert([changed(row, alert_id=one.id) for one in alerts for row in responders])
            bulk.insert([changed(row, alert_id=one.id, event_id=one.id) for one in pending for row in timers])
    tidy_up()


def _numbered(alert: Alert, number: int, at: datetime) -> Alert:
    where = {"source": f"monitor-{number % SOURCES}", "subject": f"host-{number}"}
    return changed(alert, key=uuid4(), level=number % len(Level), opened_at=at, last_seen_at=at, **where)
