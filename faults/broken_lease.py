"""`python -m faults.broken_lease HOW worker` is `notifyhub worker`, but some of its leases are wrong."""

import random
import sys
from dataclasses import replace
from typing import Any
from unittest.mock import patch

from notifyhub.cli import main
from notifyhub.server.startup import load_django

# With none, a line is claimed again while it is being sent. An endless one keeps a dead worker's lines.
LEASE_SECONDS = {"none": 0, "endless": 86_400}
# If every claim had no lease, no answer would be in time for its token, and the run would not end.
SHARE = {"none": 0.2, "endless": 1}


def _work(how: str) -> None:
    load_django()
    from apps.delivery.courier import queue

    sound_claim = queue.claim

    def claim(lane: str, terms: Any, *rest: Any) -> Any:
        if random.random() < SHARE[how]:
            terms = replace(terms, timeout_seconds=LEASE_SECONDS[how] - queue.LEASE_MARGIN_SECONDS)
        return sound_claim(lane, terms, *rest)

    with patch.object(queue, "claim", claim):
        main()


if __name__ == "__main__":
    _work(sys.argv.pop(1))
