"""One round of the courier's database work: record what has finished and claim what is due, in one commit.

A round locks lanes' rows in the order of their keys, or two workers could deadlock. That takes three things.

1. Taking a rate slot locks a row, which for a lane that shares another's rate is the other's. So the lanes
   are claimed in the order of that row's key, and not of their own.
2. Recording comes before claiming. If it locks any lane's row, it locks those for the rate slots with it.
3. Copying a shared lane's wait locks two rows, so it is done beforehand, in a transaction of its own.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from apps.base.database import OUTAGES
from apps.delivery.answers import TryAgain
from apps.delivery.courier import isolation, queue, recording, results
from apps.delivery.courier.queue import DueLane
from apps.delivery.courier.slots import LanePicker, Slots, group_of
from apps.delivery.courier.types import (
    Batch,
    Claim,
    ClaimResult,
    Destination,
    FindDestinations,
    Finished,
    Ordering,
    Send,
    Skip,
    Terms,
)
from apps.delivery.models.line import UNDELIVERED

# A lane whose rate allows a send within this time is waited for. A later one is left to the sweep.
SOON = timedelta(seconds=2)
AT_ONCE_SECONDS = 0.001
# How long a lane rests whose lines cannot even be claimed.
REST_AFTER_ERROR = timedelta(minutes=1)
_BETWEEN_LEASE_CHECKS = timedelta(seconds=0.1)

Opened = tuple[DueLane, Destination]
Claimed = tuple[Destination, list[Claim]]


@dataclass(slots=True)
class Round:
    """What a round leaves the courier to do."""

    # Some lane may have more lines due than it had room for, so an answer is worth recording at once.
    # A failing lane does not count: its quick refusals would set the pace for all.
    backlog: bool = False
    # Seconds until there will be more to claim, as when a lane's rate allows the next send.
    next_round_in: float | None = None

    def expect_work_in(self, seconds: float) -> None:
        if seconds <= SOON.total_seconds():
            self.next_round_in = min(seconds, self.next_round_in or seconds)


class Rounds:
    """Keeps the slots, leases and unrecorded results from round to round. One thread uses it at a time."""

    def __init__(
        self, find_destinations: FindDestinations, ordering: Ordering, start: Callable[[Batch], None]
    ) -> None:
        self._find_destinations = find_destinations
        self._ordering = ordering
        self._start = start
        self._slots = Slots()
        self._picker = LanePicker(self._slots)
        self._leases = Leases()
        self._looked_at: datetime | None = None
        self.unrecorded: list[Finished] = []

    def take_in(self, finished: Iterable[Finished]) -> None:
        for destination, result in finished:
            self._slots.give_back(destination.lane, struggling=isinstance(result.answer, TryAgain))
            self.unrecorded.append((destination, result))

    def run(self, *, claiming: bool) -> Round:
        """Each lane's sends start as soon as they are prepared, and the devices' lanes come last."""
        round_ = Round()
        self._leases.renew(timezone.now())
        if any(self._affects_claims(result) for _, result in self.unrecorded):
            self._record_apart()
        opened = self._open_lanes(round_) if claiming else []
        try:
            self._record_and_claim(opened, round_)
        except OUTAGES:
            raise
        except Exception:
            self._lane_by_lane(opened, round_)
        self._slots.forget_idle_lanes()
        if claiming:
            self._plan_for_devices(round_)
        return round_

    def _affects_claims(self, result: ClaimResult) -> bool:
        """Whether recording it may turn a destination off, pause a lane or unblock a line in another."""
        return (
            result.outcome in UNDELIVERED
            or result.paused_until is not None
            or self._ordering.blocks_another_lane(result.claim)
        )

    def _open_lanes(self, round_: Round) -> list[Opened]:
        now, due = timezone.now(), {}
        # While the clock stands still no rate slot comes, and waiting for one would never end.
        ticking, self._looked_at = now != self._looked_at, now
        for lane in self._picker.next_lanes(now):
            if lane.opens_at > now:
                round_.expect_work_in((lane.opens_at - now).total_seconds() if ticking else math.inf)
            elif self._slots.room(lane.key, group=group_of(lane)):
                due[lane.key] = lane
            else:
                round_.backlog |= not self._slots.is_failing(lane.key)
        found = isolation.find(self._find_destinations, sorted(due)) if due else {}
        opened = [(due[key], destination) for key, destination in found.items()]
        opened = [(lane, to) for lane, to in opened if not _yields_rate_slot(lane, to, due)]
        ready = [(lane, to) for lane, to in opened if not _adopts_wait(to, now)]
        if len(ready) < len(opened):
            # The next round reads the copied waits, and so learns when they end.
            round_.expect_work_in(AT_ONCE_SECONDS)
        return sorted(ready, key=lambda one: _rate_key(one[1]))

    def _plan_for_devices(self, round_: Round) -> None:
        round_.backlog |= self._picker.has_devices
        if self._picker.has_room:
            round_.expect_work_in(AT_ONCE_SECONDS)
        elif self._picker.full_look_in:
            round_.expect_work_in(self._picker.full_look_in)

    def _record_and_claim(self, opened: Sequence[Opened], round_: Round) -> None:
        if not (opened or self.unrecorded):
            return
        claimed: list[Claimed] = []
        rate_keys = {_rate_key(to) for _, to in opened if to.terms.rate_per_second}
        try:
            with transaction.atomic():
                if recording.record(self.unrecorded, self._ordering, also_lock=rate_keys):
                    round_.expect_work_in(AT_ONCE_SECONDS)
                # The clock is read under the write lock, so that waiting for that does not eat the lease.
                now = timezone.now()
                for lane, destination in opened:
                    if claims := self._claim(lane, destination, now, round_):
                        claimed.append((destination, claims))
        except Exception:
            for destination, claims in claimed:
                self._slots.cancel(destination.lane, len(claims))
            raise
        self._forget_recorded()
        for destination, claims in claimed:
            self._leases.hold(claims, destination.terms, now)
        for destination, claims in claimed:
            self._prepare(destination, claims)

    def _lane_by_lane(self, opened: Sequence[Opened], round_: Round) -> None:
        """The round raised, so each lane gets a transaction of its own, and only the one at fault loses."""
        round_.expect_work_in(AT_ONCE_SECONDS)
        for lane, destination in opened:
            self._record_apart()
            try:
                self._record_and_claim([(lane, destination)], round_)
            except OUTAGES:
                raise
            except Exception as error:
                isolation.log(error, "claiming in", lane.key)
                recording.pause_after_error(lane.key, REST_AFTER_ERROR, timezone.now())
        self._record_apart()

    def _record_apart(self) -> None:
        if self.unrecorded:
            recording.record_apart(self.unrecorded, self._ordering)
            self._forget_recorded()

    def _forget_recorded(self) -> None:
        self._leases.release(result.claim for _, result in self.unrecorded)
        self.unrecorded = []

    def _claim(self, lane: DueLane, destination: Destination, now: datetime, round_: Round) -> list[Claim]:
        terms, group = destination.terms, group_of(lane)
        room = self._slots.room(lane.key, terms.most_at_once, group)
        if room:
            destination.before_claim(now)
        if claims := queue.claim(lane.key, terms, room, now, lane.urgent):
            self._slots.take(lane.key, len(claims), terms.most_at_once, group)
        round_.backlog |= len(claims) == room and not self._slots.is_failing(lane.key)
        if terms.rate_per_second:
            round_.expect_work_in(max(len(claims), 1) / terms.rate_per_second)
        return claims

    def _prepare(self, destination: Destination, claims: list[Claim]) -> None:
        prepared, now = isolation.prepare(destination, claims), timezone.now()
        # On an overloaded machine, getting this far can take most of a lease or all of it.
        with suppress(*OUTAGES):
            self._leases.renew(now)
        sends = [
            one for one in prepared if isinstance(one, Send) and all(map(self._leases.holds, one.claims))
        ]
        self._start([(destination, send) for send in sends])
        started = {claim.line_id for send in sends for claim in send.claims}
        skips = {one.claim.line_id: results.of_skip(one, now) for one in prepared if isinstance(one, Skip)}
        rest = (claim for claim in claims if claim.line_id not in started)
        self.take_in((destination, skips.get(one.line_id) or results.untried(one, now)) for one in rest)


def _rate_key(destination: Destination) -> str:
    """The lane whose row holds this one's rate."""
    return destination.terms.shared_lane or destination.lane


def _adopts_wait(destination: Destination, now: datetime) -> bool:
    shared = destination.terms.shared_lane
    return shared is not None and recording.adopt_wait(destination.lane, shared, now)


def _yields_rate_slot(lane: DueLane, destination: Destination, due: Mapping[str, DueLane]) -> bool:
    """Whether the lane must leave the next send at a shared rate to an urgent line in the other lane."""
    other = due.get(destination.terms.shared_lane or "")
    return bool(destination.terms.rate_per_second and other and other.urgent and not lane.urgent)


@dataclass(slots=True)
class _Lease:
    line_ids: set[int]
    length: timedelta
    began_at: datetime


class Leases:
    """The leases of this process, from the claim until the result is recorded.

    Leases are short, so that a dead worker's lines soon fall due. A living worker renews each lease that is
    half over, as happens with a slow mail server.
    """

    def __init__(self) -> None:
        self._by_token: dict[int, _Lease] = {}
        self._looked_at: datetime | None = None

    def hold(self, claims: Sequence[Claim], terms: Terms, now: datetime) -> None:
        """The claims were made together, so they have one token."""
        line_ids = {claim.line_id for claim in claims}
        self._by_token[claims[0].token] = _Lease(line_ids, queue.lease_of(terms), now)

    def holds(self, claim: Claim) -> bool:
        """False once a renewal has found that another worker took the line over."""
        return claim.line_id in self._by_token[claim.token].line_ids

    def release(self, claims: Iterable[Claim]) -> None:
        for claim in claims:
            if lease := self._by_token.get(claim.token):
                lease.line_ids.discard(claim.line_id)
                if not lease.line_ids:
                    del self._by_token[claim.token]

    def renew(self, now: datetime) -> None:
        """A lease that began in the future is renewed too, since the clock has been set back."""
        if self._looked_at and self._looked_at <= now < self._looked_at + _BETWEEN_LEASE_CHECKS:
            return
        self._looked_at = now
        for token, lease in self._by_token.items():
            if lease.line_ids and not lease.began_at <= now < lease.began_at + lease.length / 2:
                lease.line_ids = queue.renew(token, lease.line_ids, lease.length, now)
                lease.began_at = now
