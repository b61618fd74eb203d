import time
from collections.abc import Callable
from statistics import median

from tests.support.installation import Answer

ROUNDS = 15


def timed(ask: Callable[[], Answer], rounds: int = ROUNDS) -> str:
    seconds = []
    for _ in range(rounds):
        start = time.perf_counter()
        status = ask().status_code
        seconds.append(time.perf_counter() - start)
        if status >= 300:
            raise RuntimeError(f"The answer was {status}, so its time says nothing.")
    return f"{median(seconds) * 1000:,.0f} ms"
