"""Times a request to an installation, and refuses to time one that fails."""

import time
from collections.abc import Callable
from statistics import median

from tests.support.installation import Answer

ROUNDS = 15


def timed(ask: Callable[[], Answer], rounds: int = ROUNDS) -> str:
    return f"{median(seconds_of(ask) for _ in range(rounds)) * 1000:,.0f} ms"


def seconds_of(ask: Callable[[], Answer]) -> float:
    start = time.perf_counter()
    if (status := ask().status_code) >= 300:
        raise RuntimeError(f"The answer was {status}, so its time says nothing.")
    return time.perf_counter() - start
