"""What the courier is handed: the destination behind each lane."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from apps.delivery import ordering
from apps.delivery.courier.courier import Courier
from apps.delivery.courier.types import Destination
from apps.delivery.models.line import end_of_lane
from apps.worker.destinations import automations, channels, personal, routes

# By the kind of lane: given ids, the destination of each.
_FINDERS: dict[str, Callable[[list[int]], Iterable[Destination]]] = {
    "channel": channels.find_channels,
    "device": personal.find_devices,
    "phone": personal.find_contacts,
    "connector": routes.find_connectors,
    "automation": automations.find_automations,
}


def courier() -> Courier:
    """The process's one courier."""
    return _courier


def find_destinations(lanes: Collection[str]) -> dict[str, Destination]:
    """They are read afresh for every round, so a change of settings holds for lines that wait."""
    ids = defaultdict(list)
    for kind, number in map(end_of_lane, lanes):
        ids[kind].append(number)
    found = {one.lane: one for kind in ids for one in _FINDERS[kind](ids[kind])}
    return {lane: found[lane] for lane in lanes}


_courier = Courier(find_destinations, ordering)
