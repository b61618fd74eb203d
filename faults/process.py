"""Runs a program as a child process that can be killed, paused and started again."""

import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self


class Process:
    """The program's output goes to the file `log`. It counts as up once it has printed the text `ready`."""

    def __init__(self, command: list[Any], log: Path, ready: str, **options: Any) -> None:
        self.name = log.stem
        self._command, self._log, self._ready, self._options = [*map(str, command)], log, ready, options

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    def start(self) -> None:
        self.was_ended = False
        with self._log.open("a") as log:
            self._log_start = log.tell()
            self._child = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self._options
            )

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._child.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._child.send_signal(signal.SIGCONT)

    def end(self, number: int = signal.SIGKILL) -> None:
        self.was_ended = True
        self._child.send_signal(number)
        self._child.wait(60)

    @property
    def has_ended(self) -> bool:
        return self._child.poll() is not None

    @property
    def came_up(self) -> bool:
        return self._ready in self.output

    @property
    def output(self) -> str:
        """What it has printed since it was last started."""
        return self._log.read_bytes()[self._log_start :].decode(errors="replace")

    def is_up(self) -> bool:
        assert not self.has_ended, f"{self.name} has ended:\n{self.output}"
        return self.came_up
