"""Makes the events of a run from a seed, each with the targets that `policies.py` must send it to.

The targets are stated here and not read from notifyhub, so that a mistake in its planning is noticed too.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random
from typing import Any

from faults import members
from faults.arrivals import ID_PREFIX, Target
from faults.policies import DESK_ADDRESSES, MOVING, PRESET_TARGETS, RUNNER, SLACK
from faults.record import Promise, Quota

# The owner's inbox.
INBOX = "inbox"
EVERY_INBOX = (INBOX, *map(members.inbox_of, members.DEVICES))
CAP = 50
EVENTS_PER_DRIVER = 60
EVENTS_PER_SUBJECT = 5


@dataclass(frozen=True, slots=True)
class Event:
    fields: dict[str, Any]
    promises: dict[Target, Promise]
    # The resolve to send once this event has been accepted.
    resolve: "Event | None" = None

    @property
    def id(self) -> str:
        return self.fields["id"]


def alert(id_: str, _: int = 0) -> Event:
    """An alert, which the catalog sends to the owner's inbox and to a webhook."""
    promises = {Target(id_, place): Promise() for place in (INBOX, "alerts")}
    return Event(_fields("alert.firing", id_, subject=id_), promises)


def _page(id_: str, _: int, *, optional: bool = False) -> Event:
    """An alert that a rule also sends, and then escalates."""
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
    """An event for an outsider, whom a rule mails and then escalates to.

    Each driver gets more events than the cap allows, and then the next takes over. So throughout the run,
    some events compete for the last places under a cap.
    """
    driver = f"driver-{number // EVENTS_PER_DRIVER}@example.com"
    promises = {
        Target(id_, driver): Promise(Quota(f"the cap of {driver}", CAP)),
        Target(id_, driver, True): Promise(Quota(f"the cap on escalations of {driver}", CAP)),
    }
    return Event(_fields("stop.failed", id_, data={"driver": driver}), promises)


def _held(id_: str, _: int) -> Event:
    return Event(_fields("trip.cancelled", id_), {Target(id_, "office"): Promise(held=True)})


def _routed(id_: str, _: int) -> Event:
    promises = {Target(id_, place): Promise() for place in (*EVERY_INBOX, "sales", RUNNER)}
    return Event(_fields("deal.won", id_), promises)


def _preset(id_: str, _: int) -> Event:
    targets = [Target(id_, f"{bridge}:{route}") for bridge, route in PRESET_TARGETS]
    chain = {target: Promise(after=before) for before, target in zip([None, *targets], targets, strict=False)}
    return Event(
        _fields("task.run_failed", id_), {Target(id_, one): Promise() for one in EVERY_INBOX} | chain
    )


def _broadcast(id_: str, _: int) -> Event:
    """An event that a rule sends to a team: to each member's inbox, address and twenty devices."""
    promises = {
        target: promise
        for one in members.MECHANICS
        for target, promise in _personal(id_, one, "urgent").items()
    }
    return Event(_fields("fleet.vehicle_breakdown", id_), promises)


def _noisy(id_: str, number: int) -> Event:
    """An event for the dispatcher.

    Every other one is urgent, so that both of their allowances are used up.
    """
    level = ("urgent", "attention")[number % 2]
    return Event(_fields("trip.failed", id_, level=level), _personal(id_, members.DISPATCHER, level))


def _personal(id_: str, username: str, level: str) -> dict[Target, Promise]:
    sent = {
        Target(id_, place): Promise(allowance=Quota(f"the {level} allowance of {place}", CAP))
        for place in (members.address_of(username), *members.devices_of(username))
    }
    return {Target(id_, members.inbox_of(username)): Promise()} | sent


def _storming(id_: str, _: int) -> Event:
    """An event for Slack and an email list.

    These come faster than Slack's rate, so there most go in summaries.
    """
    promises = {Target(id_, place): Promise() for place in (SLACK, *DESK_ADDRESSES)}
    return Event(_fields("fleet.route_deviation", id_), promises)


def to_the_moving_hook(id_: str, _: int = 0) -> Event:
    return Event(_fields("trip.completed", id_), {Target(id_, MOVING): Promise()})


def _fields(name: str, id_: str, **others: Any) -> dict[str, Any]:
    """The id is also the title, because an email and an inbox item show only the title."""
    return {"name": name, "id": id_, "title": id_, **others}


# Each kind of event, with its percentage of the load. Its function is given an id, and how many events of its
# kind came before.
SHARES: dict[Callable[[str, int], Event], float] = {
    alert: 20,
    _page: 8,
    _resolved_page: 8,
    _merging: 8,
    _cooling: 8,
    _capped: 4,
    _held: 6,
    _routed: 10,
    _preset: 10,
    _broadcast: 0.5,
    _noisy: 7.5,
    _storming: 6,
    to_the_moving_hook: 4,
}


def requests(events: int, rate: float, random: Random) -> Iterator[list[Event]]:
    """Group the events into requests, sized so that there are about 20 a second at any rate.

    `events` counts resolves too, so the total is one higher if the last event has a resolve.
    """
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
