"""A worker with wrong leases, to show that the fault test can fail.

`python -m faults.broken_lease HOW worker` runs in place of `notifyhub worker`. HOW is `none` or `endless`.
"""

import random
import sys
from dataclasses import replace
from typing import Any
from unittest.mock import patch

from notifyhub.cli import main
from notifyhub.server.startup import load_django

# With no lease, a line is claimed again while it is being sent. With an endless one, the lines of a killed
# worker are never sent.
LEASE_SECONDS = {"none": 0, "endless": 86_400}
# The share of claims that get the wrong lease. If no claim had a lease, every line would be claimed again
# before its answer was recorded, and the run would never end.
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
