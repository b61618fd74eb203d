"""Counts how many mails go out before an urgent one does, itself included, while 10,000 info mails wait."""

import time
from collections.abc import Iterator

from benchmarks.kit.inside import call_inside
from benchmarks.kit.load import PATIENCE_SECONDS, ROUNDS
from tests.support.installation import Installation, eventually
from tests.support.receivers import Mailbox
from tests.support.remote import publish

NEWS = "task.run_completed"
# Extra mails, which may be sent during the measurement, so that the full number still waits at its end.
SPARE = 1_000


def measure(scale: float) -> Iterator[tuple[str, str]]:
    members = round(10_000 * scale) + SPARE
    with Mailbox() as mailbox, Installation({"EMAIL_URL": mailbox.url}) as hub:
        call_inside(hub, "growth.add_members", hub.workspace, members)
        call_inside(hub, "growth.subscribe_members", hub.workspace, NEWS, "email")
        publish(hub, {"name": NEWS, "level": "info"})
        mailbox.wait_for(20, PATIENCE_SECONDS)
        places, waits = zip(*(_overtake(hub, mailbox, number) for number in range(ROUNDS)), strict=True)
        waiting = members + ROUNDS - len(mailbox.messages)
    yield f"its place, at worst of {ROUNDS}", f"{max(places)}, with at least {waiting:,} mails waiting"
    yield "from its POST until it is there", f"{max(waits):.2f} s at worst"


def _overtake(hub: Installation, mailbox: Mailbox, number: int) -> tuple[int, float]:
    title, earlier, start = f"Database {number} is down", len(mailbox.messages), time.perf_counter()
    publish(hub, {"name": "alert.firing", "level": "urgent", "title": title, "subject": f"db-{number}"})
    sent = len(mailbox.messages)

    def count_with_it() -> int:
        since = enumerate(mailbox.messages[earlier:], earlier + 1)
        return next((count for count, mail in since if title.encode() in mail.raw), 0)

    return max(eventually(count_with_it, PATIENCE_SECONDS) - sent, 1), time.perf_counter() - start
