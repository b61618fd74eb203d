"""`python -m faults.broken_lease HOW worker` is `notifyhub worker` with a lease of the wrong length."""

import sys
from unittest.mock import patch

from faults.policies import TIMEOUT_SECONDS
from notifyhub.cli import main
from notifyhub.startup import load_django

# A short one ends while its send is under way, and an endless one keeps a dead worker's lines.
LEASE_SECONDS = {"short": 0.3, "endless": 86_400}

if __name__ == "__main__":
    margin = LEASE_SECONDS[sys.argv.pop(1)] - TIMEOUT_SECONDS
    load_django()
    with patch("apps.delivery.courier.queue.LEASE_MARGIN_SECONDS", margin):
        main()
