"""Running a send that blocks, such as one by a library without asyncio.

Each send has its own thread. In a shared pool, sends to a stuck receiver would hold up all other channels.
"""

import asyncio
import threading
from collections import Counter
from collections.abc import Callable, Hashable
from concurrent.futures import Future

from apps.delivery.answers import Answer, TryAgain

MOST_AT_ONCE = 8
# A thread cannot be stopped, so it outlives its attempt's time-out if the receiver answers very slowly.
# This bounds how many threads one channel or phone can have, counting those.
MOST_THREADS = 2 * MOST_AT_ONCE

_lock = threading.Lock()
_threads: Counter[Hashable] = Counter()


async def in_thread(receiver: Hashable, send: Callable[[], Answer]) -> Answer:
    with _lock:
        if _threads[receiver] >= MOST_THREADS:
            return TryAgain("The receiver has not finished answering earlier sends.")
        _threads[receiver] += 1
    answer: Future[Answer] = Future()
    answer.set_running_or_notify_cancel()
    try:
        threading.Thread(target=_run, args=(receiver, send, answer), name="send", daemon=True).start()
    except RuntimeError:
        _release(receiver)
        raise
    return await asyncio.wrap_future(answer)


def _run(receiver: Hashable, send: Callable[[], Answer], answer: Future[Answer]) -> None:
    try:
        answer.set_result(send())
    except Exception as error:
        answer.set_exception(error)
    finally:
        _release(receiver)


def _release(receiver: Hashable) -> None:
    with _lock:
        _threads[receiver] -= 1
