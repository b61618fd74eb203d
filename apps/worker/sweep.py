"""Once a second, look for every kind of due work: retries, and whatever a lost wake-up left behind."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from apps.worker.clock import follow_clock
from apps.worker.destinations import courier
from apps.worker.draining import Drain
from apps.worker.jobs import DRAINS, PERIODIC
from apps.worker.periodic import start_due

SWEEP_SECONDS = 1
# Looking for times that lie too far ahead reads every line that waits for a retry, so it is done less often.
CLOCK_SECONDS = 5

drains = {work: Drain(work.value, function) for work, function in DRAINS.items()}


@contextmanager
def sweeping() -> Iterator[None]:
    """Sweep each kind on its own thread, so that none waits for another. On leaving, finish what is begun."""
    stopping = threading.Event()
    swept = [*drains.values(), Drain("periodic jobs", lambda: start_due(PERIODIC))]
    paces = dict.fromkeys(swept, SWEEP_SECONDS) | {Drain("the clock", follow_clock): CLOCK_SECONDS}
    threads = [
        threading.Thread(target=_sweep, args=(drain, seconds, stopping), name=drain.name)
        for drain, seconds in paces.items()
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        courier().stop()
        for thread in threads:
            thread.join()


def _sweep(drain: Drain, seconds: float, stopping: threading.Event) -> None:
    while not stopping.is_set():
        drain.run()
        stopping.wait(seconds)
