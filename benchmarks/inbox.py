"""Times the inbox over HTTP, for one person with 100,000 items of which a tenth are unread."""

from collections.abc import Iterator

from benchmarks.kit.inside import call_inside
from benchmarks.kit.stored import store_alerts
from benchmarks.kit.timing import timed
from tests.support.installation import Installation

BELL = "/api/notifications/attention"


def measure(scale: float) -> Iterator[tuple[str, str]]:
    with Installation() as hub:
        store_alerts(hub, round(100_000 * scale), unread=round(10_000 * scale))
        signed_in = {"Cookie": call_inside(hub, "growth.sign_in", hub.email)}
        bell = hub.api("GET", BELL).json()
        yield "unread", f"{bell['total']:,}"
        yield "the bell", timed(lambda: hub.api("GET", BELL))
        yield "Needs you", timed(lambda: hub.api("GET", "/api/overview"))
        yield "the inbox page", timed(lambda: hub.request("GET", "/inbox?workspace=acme", headers=signed_in))
        snapshot = {"snapshot": bell["snapshot"]}
        yield "Clear all", timed(lambda: hub.api("POST", f"{BELL}/acknowledge", snapshot), rounds=1)
        yield "unread afterwards", f"{hub.api('GET', BELL).json()['total']:,}"
