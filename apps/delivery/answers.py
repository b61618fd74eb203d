"""How an attempt can end. A sender returns one of these and never raises."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class _Answer:
    # The start of what the receiver said, or what went wrong. It never holds a secret.
    detail: str = ""
    # The HTTP or SMTP status, if the receiver gave one.
    status: int | None = None


@dataclass(frozen=True, slots=True)
class Delivered(_Answer):
    """The receiver accepted it."""


@dataclass(frozen=True, slots=True)
class TryAgain(_Answer):
    """It may work later. `pause_seconds` is how long the receiver asked to be left alone."""

    pause_seconds: float | None = None
    # The addresses of a list that did take it, which later attempts leave out.
    reached: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Failed(_Answer):
    """The receiver rejected it for good."""


@dataclass(frozen=True, slots=True)
class Gone(_Answer):
    """The receiver itself no longer exists."""


@dataclass(frozen=True, slots=True)
class Refused(_Answer):
    """The guard or a permission forbade it."""


Answer = Delivered | TryAgain | Failed | Gone | Refused
