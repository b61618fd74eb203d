"""Measures the peak memory of an installation's processes while a block runs."""

import threading
from collections.abc import Iterable

import psutil


class PeakMemory:
    """`megabytes` is the highest total of the processes' resident memory. It is sampled 20 times a second."""

    def __init__(self, pids: Iterable[int]) -> None:
        self.megabytes = 0.0
        self._processes = [psutil.Process(pid) for pid in pids]
        self._done = threading.Event()
        self._sampler = threading.Thread(target=self._sample)

    def __enter__(self) -> "PeakMemory":
        self._sampler.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._sampler.join()

    def _sample(self) -> None:
        while not self._done.wait(0.05):
            resident = sum(process.memory_info().rss for process in self._processes)
            self.megabytes = max(self.megabytes, resident / 1e6)
