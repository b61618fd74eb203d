"""One person with 100,000 items, a tenth of them unread: the time to a whole answer over HTTP."""

import subprocess
import sys
from collections.abc import Iterator

from benchmarks.kit.timing import timed
from tests.support.installation import CHECKOUT, Installation

BELL = "/api/notifications/attention"


def measure(scale: float) -> Iterator[tuple[str, str]]:
    with Installation() as hub:
        signed_in = {"Cookie": _fill(hub, round(100_000 * scale))}
        bell = hub.api("GET", BELL).json()
        yield "unread", f"{bell['total']:,}"
        yield "the bell", timed(lambda: hub.api("GET", BELL))
        yield "Needs you", timed(lambda: hub.api("GET", "/api/overview"))
        yield "the inbox page", timed(lambda: hub.request("GET", "/inbox?workspace=acme", headers=signed_in))
        snapshot = {"snapshot": bell["snapshot"]}
        yield "Clear all", timed(lambda: hub.api("POST", f"{BELL}/acknowledge", snapshot), rounds=1)
        yield "unread afterwards", f"{hub.api('GET', BELL).json()['total']:,}"


def _fill(hub: Installation, items: int) -> str:
    call = f"fill({hub.email!r}, {hub.workspace!r}, {items})"
    script = f"from benchmarks.kit.crowded_inbox import fill; print({call})"
    command = [sys.executable, "manage.py", "shell", "--no-imports", "--command", script]
    return subprocess.check_output(command, env=hub.env, cwd=CHECKOUT, text=True).strip()
