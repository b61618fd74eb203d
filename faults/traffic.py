"""Events from a seed, each with the targets that `policies.py` gives it. The hub has no say in those."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random
from typing import Any

from faults.policies import PRESET_TARGETS
from faults.record import Promise, Quota, Target

INBOX = "inbox"
ID_PREFIX = "fault-"
CAP = 50
EVENTS_PER_DRIVER = 60
EVENTS_PER_SUBJECT = 5


@dataclass(frozen=True, slots=True)
class Event:
    fields: dict[str, Any]
    promises: dict[Target, Promise]
    # To be sent once this one is accepted.
    resolve: "Event | None" = None

    @property
    def id(self) -> str:
        return self.fields["id"]


def alert(id_: str, _: int = 0) -> Event:
    """The catalog sends it to the owner's inbox and a channel."""
    promises = {Target(id_, place): Promise() for place in (INBOX, "alerts")}
    return Event(_fields("alert.firing", id_, subject=id_), promises)


def _page(id_: str, _: int, *, optional: bool = False) -> Event:
    """A rule takes it as well, and escalates."""
    of_the_rule = {
        Target(id_, "dispatch"): Promise(),
        Target(id_, "on-call", True): Promise(optional=optional),
    }
    fields = _fields("alert.firing", id_, subject=id_, data={"page": "yes"})
    return Event(fields, alert(id_).promises | of_the_rule)


def _resolved_page(id_: str, number: int) -> Event:
    page, end = _page(id_, number, optional=True), f"{id_}-end"
    promises = {
        Target(end, told.place): Promise(optional=promise.optional, resolves=told)
        for told, promise in page.promises.items()
    }
    return Event(page.fields, page.promises, Event(_fields("alert.resolved", end, subject=id_), promises))


def _merging(id_: str, number: int) -> Event:
    subject = f"source/{number // EVENTS_PER_SUBJECT}"
    quotas = {place: Quota(f"the repeats of {subject} to {place}", 1) for place in (INBOX, "alerts")}
    promises = {Target(id_, place): Promise(quota) for place, quota in quotas.items()}
    return Event(_fields("sync.source_down", id_, subject=subject), promises)


def _cooling(id_: str, number: int) -> Event:
    subject = f"van/{number // EVENTS_PER_SUBJECT}"
    promises = {Target(id_, "dispatch"): Promise(Quota(f"the cooldown of {subject}", 1))}
    return Event(_fields("fleet.signal_loss", id_, subject=subject), promises)


def _capped(id_: str, number: int) -> Event:
    """One driver after another is run into both caps, so that some cap is always being contested."""
    driver = f"driver-{number // EVENTS_PER_DRIVER}@example.com"
    promises = {
        Target(id_, driver): Promise(Quota(f"the cap of {driver}", CAP)),
        Target(id_, driver, True): Promise(Quota(f"the cap on escalations of {driver}", CAP)),
    }
    return Event(_fields("stop.failed", id_, data={"driver": driver}), promises)


def _held(id_: str, _: int) -> Event:
    return Event(_fields("trip.cancelled", id_), {Target(id_, "office"): Promise(held=True)})


def _routed(id_: str, _: int) -> Event:
    promises = {Target(id_, place): Promise() for place in (INBOX, "sales", "runner")}
    return Event(_fields("deal.won", id_), promises)


def _preset(id_: str, _: int) -> Event:
    targets = [Target(id_, f"{bridge}:{route}") for bridge, route in PRESET_TARGETS]
    chain = {target: Promise(after=before) for before, target in zip([None, *targets], targets, strict=False)}
    return Event(_fields("task.run_failed", id_), {Target(id_, INBOX): Promise()} | chain)


def _fields(name: str, id_: str, **others: Any) -> dict[str, Any]:
    """An email and an item show the title, and not the id."""
    return {"name": name, "id": id_, "title": id_, **others}


# Each is given an id, and how many of its kind came before.
SHARES: dict[Callable[[str, int], Event], int] = {
    alert: 30,
    _page: 8,
    _resolved_page: 8,
    _merging: 10,
    _cooling: 12,
    _capped: 4,
    _held: 8,
    _routed: 10,
    _preset: 10,
}


def requests(events: int, rate: float, random: Random) -> Iterator[list[Event]]:
    """`events` counts resolves too, so there may be one more. Any rate makes about 20 requests a second."""
    sizes = (1, 1, 1, round(rate / 20), round(rate / 5))
    request: list[Event] = []
    size = random.choice(sizes)
    for event in _events(events, random):
        if len(request) == size:
            yield request
            request, size = [], random.choice(sizes)
        request.append(event)
    yield request


def _events(events: int, random: Random) -> Iterator[Event]:
    made, of_kind = 0, Counter[object]()
    while made < events:
        [kind] = random.choices(list(SHARES), list(SHARES.values()))
        yield (event := kind(f"{ID_PREFIX}{made}", of_kind[kind]))
        of_kind[kind] += 1
        made += 2 if event.resolve else 1
