"""One person with 100,000 items, a tenth of them unread: the time to a whole answer over HTTP."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from statistics import median

from tests.support.installation import CHECKOUT, Answer, Installation

BELL = "/api/notifications/attention"
ROUNDS = 15


def measure(scale: float) -> Iterator[tuple[str, str]]:
    with Installation() as hub:
        signed_in = {"Cookie": _fill(hub, round(100_000 * scale))}
        bell = hub.api("GET", BELL).json()
        yield "unread", f"{bell['total']:,}"
        yield "the bell", _timed(lambda: hub.api("GET", BELL))
        yield "Needs you", _timed(lambda: hub.api("GET", "/api/overview"))
        yield "the inbox page", _timed(lambda: hub.request("GET", "/inbox?workspace=acme", headers=signed_in))
        snapshot = {"snapshot": bell["snapshot"]}
        yield "Clear all", _timed(lambda: hub.api("POST", f"{BELL}/acknowledge", snapshot), rounds=1)
        yield "unread afterwards", f"{hub.api('GET', BELL).json()['total']:,}"


def _fill(hub: Installation, items: int) -> str:
    call = f"fill({hub.email!r}, {hub.workspace!r}, {items})"
    script = f"from benchmarks.kit.crowded_inbox import fill; print({call})"
    command = [sys.executable, "manage.py", "shell", "--no-imports", "--command", script]
    return subprocess.check_output(command, env=hub.env, cwd=CHECKOUT, text=True).strip()


def _timed(ask: Callable[[], Answer], rounds: int = ROUNDS) -> str:
    seconds = []
    for _ in range(rounds):
        start = time.perf_counter()
        status = ask().status_code
        seconds.append(time.perf_counter() - start)
        if status >= 300:
            raise RuntimeError(f"The answer was {status}, so its time says nothing.")
    return f"{median(seconds) * 1000:,.0f} ms"
