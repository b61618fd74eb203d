"""Once a second, look for every kind of due work: retries, and whatever a lost wake-up left behind."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from apps.base.background import BackgroundWork
from apps.worker.clock import follow_clock
from apps.worker.destinations import courier
from apps.worker.jobs import DRAINS, PERIODIC
from apps.worker.periodic import start_due

SWEEP_SECONDS = 1
# Looking for times that lie too far ahead reads every line that waits for a retry, so it is done less often.
CLOCK_SECONDS = 5

drains = {work: BackgroundWork(work.value, function) for work, function in DRAINS.items()}


@contextmanager
def sweeping() -> Iterator[None]:
    """Sweep each kind on its own thread, so that none waits for another. On leaving, finish what is begun."""
    stopping = threading.Event()
    swept = [*drains.values(), BackgroundWork("periodic jobs", lambda: start_due(PERIODIC))]
    paces = dict.fromkeys(swept, SWEEP_SECONDS) | {BackgroundWork("the clock", follow_clock): CLOCK_SECONDS}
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


def _sweep(drain: BackgroundWork, seconds: float, stopping: threading.Event) -> None:
    while not stopping.is_set():
        drain.run()
        stopping.wait(seconds)
