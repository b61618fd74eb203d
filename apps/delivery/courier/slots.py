"""How many lines each lane may have under way in this process."""

from dataclasses import dataclass

SHARED_SLOTS = 512
FIRST_WINDOW = 16


@dataclass(slots=True)
class _Window:
    size: int = FIRST_WINDOW
    most: int = FIRST_WINDOW
    used: int = 0


class Slots:
    """A lane's window widens with each answer and halves when its receiver struggles.

    A lane takes no more of the shared slots than it leaves free, and its first slot is its own. So however
    many lanes are slow, a healthy one goes on.
    """

    def __init__(self) -> None:
        self._windows: dict[str, _Window] = {}
        self._used = 0

    def room(self, lane: str, most: int = SHARED_SLOTS, promised: int = 0) -> int:
        """How many more lines the lane may start, with `promised` slots about to be taken by others."""
        window = self._windows.get(lane) or _Window(most=most)
        free = SHARED_SLOTS - self._used - promised
        room = min(min(window.size, window.most, most) - window.used, (free - window.used) // 2)
        return max(room, 0 if window.used else 1)

    def is_failing(self, lane: str) -> bool:
        """Whether trouble has shrunk its window to one line."""
        window = self._windows.get(lane)
        return window is not None and window.size == 1 < window.most

    def take(self, lane: str, count: int, most: int) -> None:
        window = self._windows.setdefault(lane, _Window())
        window.most = most
        window.used += count
        self._used += count

    def give_back(self, lane: str, *, struggling: bool) -> None:
        window = self._windows[lane]
        window.size = max(window.size // 2, 1) if struggling else min(window.size + 1, window.most)
        window.used -= 1
        self._used -= 1

    def forget_idle_lanes(self) -> None:
        self._windows = {lane: window for lane, window in self._windows.items() if window.used}
