"""The command `python -m faults`: reads the options, makes one run and prints its report."""

import argparse
import asyncio
import signal
import sys
import time
from pathlib import Path
from shutil import copy
from tempfile import TemporaryDirectory

from faults.broken_lease import LEASE_SECONDS
from faults.record import Record
from faults.report import report
from faults.run import run
from faults.services import missing_programs

# The checks assume that no cap or merge window expires during a run, and the shortest lasts half an hour.
MOST_EVENTS = 200_000


def main() -> int:
    options, start = _options(), time.monotonic()
    # Treat SIGTERM like Ctrl-C, so that the run stops its processes and deletes its folder.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(f"{options.events:,} events, seed {options.seed}", flush=True)
    passed = report(_run(options))
    print(f"\n{'Passed' if passed else 'Failed'} after {time.monotonic() - start:.0f} s")
    return 0 if passed else 1


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m faults", description="Check that faults lose nothing.")
    parser.add_argument("--events", type=int, default=3_000, help="the default lasts one round of faults")
    parser.add_argument("--seed", type=int, default=1, help="chooses the traffic and the faults")
    parser.add_argument("--break-lease", choices=LEASE_SECONDS, help="to see the run fail")
    parser.add_argument("--logs", type=Path, metavar="FOLDER", help="keeps each process's log there")
    options = parser.parse_args()
    if not 1 <= options.events <= MOST_EVENTS:
        parser.error(f"--events takes 1 to {MOST_EVENTS}")
    if missing := missing_programs():
        parser.error(f"install PostgreSQL and Redis, so that PATH has {' and '.join(missing)}")
    return options


def _run(options: argparse.Namespace) -> Record:
    with TemporaryDirectory(prefix="notifyhub-faults-") as folder:
        try:
            return asyncio.run(run(Path(folder), options.events, options.seed, options.break_lease))
        finally:
            if options.logs:
                options.logs.mkdir(parents=True, exist_ok=True)
                for log in Path(folder).glob("*.log"):
                    copy(log, options.logs)


try:
    sys.exit(main())
except KeyboardInterrupt:
    sys.exit("Interrupted.")
