"""How much work this process takes on: how many sends each lane may have under way, and which lanes a
round takes up.

Each send under way uses a slot, and may hold a socket. Devices are treated apart from all other lanes,
because one broadcast can make ten thousand of them due.
"""

import random
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, zip_longest
from time import monotonic

from apps.delivery.courier import queue
from apps.delivery.courier.queue import DueLane

SHARED_SLOTS = 512
DEVICE_SLOTS = 256
FIRST_WINDOW = 16

# The devices that one workspace is pushing to, and whether that is urgent.
Crowd = tuple[str, bool]


@dataclass(slots=True)
class _Window:
    crowd: Crowd | None = None
    size: int = FIRST_WINDOW
    most: int = FIRST_WINDOW
    used: int = 0


class Slots:
    """A lane's window widens with each answer and halves when its receiver struggles.

    A lane takes no more of the shared slots than it leaves free, and its first slot is its own. So however
    many lanes are slow, a healthy one goes on. Devices are too many to own a slot each. They have slots
    apart, which crowds share by the same rule.
    """

    def __init__(self) -> None:
        self._windows: dict[str, _Window] = {}
        self._used = 0
        self._used_by: Counter[Crowd] = Counter()

    def room(self, lane: str, most: int = SHARED_SLOTS, crowd: Crowd | None = None) -> int:
        """How many more lines the lane may start."""
        window = self._windows.get(lane) or _Window(crowd, most=most)
        share = self.room_for(window.crowd) if window.crowd else _share(SHARED_SLOTS, self._used, window.used)
        return max(min(min(window.size, window.most, most) - window.used, share), 0)

    def room_for(self, crowd: Crowd) -> int:
        return _share(DEVICE_SLOTS, self._used_by.total(), self._used_by[crowd])

    def is_failing(self, lane: str) -> bool:
        """Whether trouble has shrunk its window to one line."""
        window = self._windows.get(lane)
        return window is not None and window.size == 1 < window.most

    def take(self, lane: str, count: int, most: int, crowd: Crowd | None = None) -> None:
        window = self._windows.setdefault(lane, _Window(crowd))
        window.most = most
        self._use(window, count)

    def give_back(self, lane: str, *, struggling: bool) -> None:
        window = self._windows[lane]
        window.size = max(window.size // 2, 1) if struggling else min(window.size + 1, window.most)
        self._use(window, -1)

    def cancel(self, lane: str, count: int) -> None:
        """The claim that took them was rolled back."""
        self._use(self._windows[lane], -count)

    def forget_idle_lanes(self) -> None:
        self._windows = {lane: window for lane, window in self._windows.items() if window.used}
        self._used_by = +self._used_by

    def _use(self, window: _Window, count: int) -> None:
        window.used += count
        if window.crowd:
            self._used_by[window.crowd] += count
        else:
            self._used += count


def _share(slots: int, used: int, own: int) -> int:
    return max((slots - used - own) // 2, 0 if own else 1)


DEVICES_A_ROUND = 32
# Looking at every device's lane takes longer the more are busy. After a slow look, the rounds leave the
# devices out for a few times as long as it took, and work off those that it found.
SLOW_LOOK_SECONDS = 0.02
REST_FACTOR = 5
LONGEST_REST_SECONDS = 1


def crowd_of(lane: DueLane) -> Crowd | None:
    return (lane.workspace, lane.urgent) if lane.workspace else None


class Agenda:
    def __init__(self, slots: Slots) -> None:
        self._slots = slots
        self._devices: dict[Crowd, deque[DueLane]] = {}
        self._rest_ends = 0.0
        # If the latest look left the devices out, the seconds until one will not.
        self.full_look_in: float | None = None

    @property
    def has_devices(self) -> bool:
        return any(self._devices.values())

    @property
    def has_room(self) -> bool:
        """Whether a device could be taken up without waiting for an answer."""
        return any(lanes and self._slots.room_for(crowd) for crowd, lanes in self._devices.items())

    def next_lanes(self, now: datetime) -> list[DueLane]:
        """Those among them that are not yet open say when to look again."""
        return [*self._look(now), *self._next_devices()]

    def _look(self, now: datetime) -> list[DueLane]:
        started = monotonic()
        self.full_look_in = self._rest_ends - started if started < self._rest_ends else None
        if self.full_look_in:
            return queue.due_lanes(now, devices=False)
        others: list[DueLane] = []
        crowds: dict[Crowd, list[DueLane]] = defaultdict(list)
        for lane in queue.due_lanes(now):
            crowd = crowd_of(lane)
            (crowds[crowd] if crowd and lane.opens_at <= now else others).append(lane)
        self._devices = {crowd: _in_order(lanes) for crowd, lanes in crowds.items()}
        if (took := monotonic() - started) > SLOW_LOOK_SECONDS:
            self._rest_ends = monotonic() + min(took * REST_FACTOR, LONGEST_REST_SECONDS)
        return others

    def _next_devices(self) -> list[DueLane]:
        """One from each crowd, the urgent crowds first, and so on round."""
        crowds = sorted(self._devices, key=lambda crowd: (not crowd[1], random.random()))
        offers = ([crowd] * self._offer(crowd) for crowd in crowds)
        chosen = list(filter(None, chain.from_iterable(zip_longest(*offers))))[:DEVICES_A_ROUND]
        return [self._devices[crowd].popleft() for crowd in chosen]

    def _offer(self, crowd: Crowd) -> int:
        return min(len(self._devices[crowd]), self._slots.room_for(crowd), DEVICES_A_ROUND)


def _in_order(lanes: Iterable[DueLane]) -> deque[DueLane]:
    """One device of each event, the oldest event first, and so on round.

    An event's devices are shuffled, so that two workers seldom go for the same one.
    """
    by_event = defaultdict(list)
    for lane in lanes:
        by_event[lane.event].append(lane)
    places: dict[DueLane, tuple[int, datetime]] = {}
    for together in by_event.values():
        random.shuffle(together)
        places |= {lane: (place, lane.opens_at) for place, lane in enumerate(together)}
    return deque(sorted(places, key=places.__getitem__))
