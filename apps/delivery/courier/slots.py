"""How much work this process takes on: how many sends each lane may have under way, and which lanes a
round takes up.

Each send under way uses a slot, and may hold a socket. Devices are treated apart from all other lanes,
because one broadcast can make ten thousand of them due. Here a phone contact counts as a device too.
"""

import random
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, zip_longest
from time import monotonic
from typing import NamedTuple

from apps.delivery.courier import queue
from apps.delivery.courier.queue import DueLane

SHARED_SLOTS = 512
DEVICE_SLOTS = 256
FIRST_WINDOW = 16


class DeviceGroup(NamedTuple):
    """The devices that one workspace is pushing to, or the contacts that it is paging on one gateway."""

    workspace: str
    urgent: bool
    # When a gateway hangs, all its contacts do. They must not use up the slots of other phones and of push.
    gateway: int | None


@dataclass(slots=True)
class _Window:
    group: DeviceGroup | None = None
    size: int = FIRST_WINDOW
    most: int = FIRST_WINDOW
    used: int = 0


class Slots:
    """Each lane has a window: the most sends that it may have under way, as in TCP's congestion control.

    The window grows by one with each answer, and halves when the receiver says to try again. A lane never
    takes more of the shared slots than it leaves free, and may always have one send under way. So a healthy
    lane goes on however many others are slow. Devices are too many to be promised a slot each. They have a
    pool of their own, which groups of devices share by the same rule.
    """

    def __init__(self) -> None:
        self._windows: dict[str, _Window] = {}
        self._used = 0
        self._used_by: Counter[DeviceGroup] = Counter()

    def room(self, lane: str, most: int = SHARED_SLOTS, group: DeviceGroup | None = None) -> int:
        """How many more lines the lane may start."""
        window = self._windows.get(lane) or _Window(group, most=most)
        share = self.room_for(window.group) if window.group else _share(SHARED_SLOTS, self._used, window.used)
        return max(min(min(window.size, window.most, most) - window.used, share), 0)

    def room_for(self, group: DeviceGroup) -> int:
        return _share(DEVICE_SLOTS, self._used_by.total(), self._used_by[group])

    def is_failing(self, lane: str) -> bool:
        """Whether trouble has shrunk its window to one line."""
        window = self._windows.get(lane)
        return window is not None and window.size == 1 < window.most

    def take(self, lane: str, count: int, most: int, group: DeviceGroup | None = None) -> None:
        window = self._windows.setdefault(lane, _Window(group))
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
        if window.group:
            self._used_by[window.group] += count
        else:
            self._used += count


def _share(slots: int, used: int, own: int) -> int:
    return max((slots - used - own) // 2, 0 if own else 1)


DEVICES_A_ROUND = 32
# The query for due lanes gets slower the more devices are busy. After a slow one, the rounds leave devices
# out of it for `REST_FACTOR` times as long as it took, and work through those that it found.
SLOW_LOOK_SECONDS = 0.02
REST_FACTOR = 5
LONGEST_REST_SECONDS = 1


def group_of(lane: DueLane) -> DeviceGroup | None:
    return DeviceGroup(lane.workspace, lane.urgent, lane.gateway) if lane.workspace else None


class LanePicker:
    """Chooses the lanes that a round takes up: a few devices' lanes, and all others that are due.

    The remaining devices wait here for later rounds. That keeps each round short, so that a broadcast does
    not delay whatever falls due next.
    """

    def __init__(self, slots: Slots) -> None:
        self._slots = slots
        self._devices: dict[DeviceGroup, deque[DueLane]] = {}
        self._rest_ends = 0.0
        # If the latest look left the devices out, the seconds until one will not.
        self.full_look_in: float | None = None

    @property
    def has_devices(self) -> bool:
        return any(self._devices.values())

    @property
    def has_room(self) -> bool:
        """Whether a device could be taken up without waiting for an answer."""
        return any(lanes and self._slots.room_for(group) for group, lanes in self._devices.items())

    def next_lanes(self, now: datetime) -> list[DueLane]:
        """It includes lanes that their rate still holds back, so that the round knows when to look again."""
        return [*self._look(now), *self._next_devices()]

    def _look(self, now: datetime) -> list[DueLane]:
        started = monotonic()
        self.full_look_in = self._rest_ends - started if started < self._rest_ends else None
        if self.full_look_in:
            return queue.due_lanes(now, devices=False)
        others: list[DueLane] = []
        groups: dict[DeviceGroup, list[DueLane]] = defaultdict(list)
        for lane in queue.due_lanes(now):
            group = group_of(lane)
            (groups[group] if group and lane.opens_at <= now else others).append(lane)
        self._devices = {group: _in_order(lanes) for group, lanes in groups.items()}
        if (took := monotonic() - started) > SLOW_LOOK_SECONDS:
            self._rest_ends = monotonic() + min(took * REST_FACTOR, LONGEST_REST_SECONDS)
        return others

    def _next_devices(self) -> list[DueLane]:
        """The groups give one device each in rotation, starting with the urgent ones."""
        groups = sorted(self._devices, key=lambda group: (not group.urgent, random.random()))
        offers = ([group] * self._offer(group) for group in groups)
        chosen = list(filter(None, chain.from_iterable(zip_longest(*offers))))[:DEVICES_A_ROUND]
        return [self._devices[group].popleft() for group in chosen]

    def _offer(self, group: DeviceGroup) -> int:
        return min(len(self._devices[group]), self._slots.room_for(group), DEVICES_A_ROUND)


def _in_order(lanes: Iterable[DueLane]) -> deque[DueLane]:
    """The events give one device each in rotation, starting with the oldest.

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
