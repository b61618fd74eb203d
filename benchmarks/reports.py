"""Times a report over HTTP, with 100,000 alerts in 90 days and their events, lines, activity and pages."""

from collections.abc import Iterator
from functools import partial

from benchmarks.kit.inside import call_inside
from benchmarks.kit.timing import timed
from tests.support.installation import Installation
from tests.support.remote import publish, wait_until_settled

ALERTS = 100_000
PEOPLE = 40
RULE = {"name": "On call", "event": "alert.firing", "recipients": {"people": ["member0", "member1"]}}
DISK = {"title": "The disk of db-1 is more than 90% full", "subject": "9f86d081884c7d65", "level": "urgent"}


def measure(scale: float) -> Iterator[tuple[str, str]]:
    with Installation() as hub:
        call_inside(hub, "growth.add_members", "acme", PEOPLE)
        _handle_one_alert(hub)
        alerts = round(ALERTS * scale)
        yield "stored", call_inside(hub, "handled_alerts.copy_handled_alert", alerts)
        counted = hub.api("GET", "reports?days=90").json()["alerts"]
        if counted != alerts + 1:
            raise RuntimeError(f"The report counts {counted:,} alerts, and {alerts + 1:,} are stored.")
        get = partial(hub.request, "GET", headers={"Cookie": call_inside(hub, "growth.sign_in", hub.email)})
        for days in (90, 30, 7):
            yield f"the page, {days} days", timed(partial(get, f"/settings/acme/reports?days={days}"), 7)
        yield "the API, 90 days", timed(partial(hub.api, "GET", "reports?days=90"), 7)


def _handle_one_alert(hub: Installation) -> None:
    """It pages two people, is acknowledged, and is resolved by its sender."""
    assert hub.api("POST", "rules", RULE).status_code == 201
    publish(hub, {"name": "alert.firing", **DISK})
    [alert] = hub.api("GET", "alerts").json()["results"]
    assert hub.api("POST", f"alerts/{alert['id']}/acknowledge").status_code == 200
    publish(hub, {"name": "alert.resolved", **DISK})
    wait_until_settled(hub)
