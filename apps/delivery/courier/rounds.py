"""One round of the courier's database work: record what has finished and claim what is due, in one commit."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from apps.delivery.answers import Gone, TryAgain
from apps.delivery.courier import counts, followers, queue, resolves, results, summaries
from apps.delivery.courier.slots import Slots
from apps.delivery.courier.work import Claim, Destination, FindDestinations, Result, Send, Skip
from apps.delivery.models import UNDELIVERED

# A lane whose rate allows a send within this time is waited for. A later turn is the sweep's to find.
SOON = timedelta(seconds=2)
AT_ONCE_SECONDS = 0.001

Finished = tuple[Destination, Result]


@dataclass(slots=True)
class Round:
    """What a round leaves the courier to do."""

    sends: list[tuple[Destination, Send]] = field(default_factory=list)
    # Some lane may have more lines due than it had room for, so an answer is worth recording at once.
    # A failing lane does not count: its quick refusals would set the pace for all.
    backlog: bool = False
    # Seconds until a lane's rate lets a due line go.
    next_turn_in: float | None = None

    def expect_turn_in(self, seconds: float) -> None:
        if seconds <= SOON.total_seconds():
            self.next_turn_in = min(seconds, self.next_turn_in or seconds)


class Rounds:
    """Keeps the slots and the unrecorded results from round to round. One thread uses it at a time."""

    def __init__(self, find_destinations: FindDestinations) -> None:
        self._find_destinations = find_destinations
        self._slots = Slots()
        self._looked_at: datetime | None = None
        self.unrecorded: list[Finished] = []

    def take_in(self, finished: Iterable[Finished]) -> None:
        for destination, result in finished:
            self._slots.give_back(destination.lane, struggling=isinstance(result.answer, TryAgain))
            self.unrecorded.append((destination, result))

    def play(self, round_: Round, *, claiming: bool) -> None:
        """Fill in `round_`. If the database fails midway, the sends that are in it by then must still go."""
        if any(isinstance(one.answer, Gone) or one.claim.params.get("leads") for _, one in self.unrecorded):
            # Recording this changes a destination or makes a line due, so it comes before any is looked up.
            self._record_and_claim([], round_)
        self._record_and_claim(self._open_destinations(round_) if claiming else [], round_)
        self._slots.forget_idle_lanes()

    def _record_and_claim(self, destinations: Sequence[Destination], round_: Round) -> None:
        if not (destinations or self.unrecorded):
            return
        with transaction.atomic():
            if _record(self.unrecorded):
                round_.expect_turn_in(AT_ONCE_SECONDS)
            claimed = self._claim(destinations, round_)
        self.unrecorded = []
        for destination, claims in claimed:
            self._prepare(destination, claims, round_)

    def _open_destinations(self, round_: Round) -> list[Destination]:
        now, lanes = timezone.now(), []
        # While the clock stands still no turn comes, and waiting for one would never end.
        ticking, self._looked_at = now != self._looked_at, now
        for lane in queue.due_lanes(now):
            if lane.opens_at > now:
                round_.expect_turn_in((lane.opens_at - now).total_seconds() if ticking else math.inf)
            elif self._slots.room(lane.key):
                lanes.append(lane.key)
            else:
                round_.backlog |= not self._slots.is_failing(lane.key)
        return list(self._find_destinations(sorted(lanes)).values()) if lanes else []

    def _claim(
        self, destinations: Sequence[Destination], round_: Round
    ) -> list[tuple[Destination, list[Claim]]]:
        # The clock is read once the write lock is held, so that waiting for it does not eat the lease.
        now, promised, claimed = timezone.now(), 0, []
        for destination in destinations:
            terms = destination.terms
            room = self._slots.room(destination.lane, terms.most_at_once, promised)
            if room and terms.most_singly:
                summaries.gather(destination.lane, terms.most_singly, now)
            if claims := queue.claim(destination.lane, terms, room, now):
                claimed.append((destination, claims))
                promised += len(claims)
            round_.backlog |= len(claims) == room and not self._slots.is_failing(destination.lane)
            if terms.rate_per_second:
                round_.expect_turn_in(max(len(claims), 1) / terms.rate_per_second)
        return claimed

    def _prepare(self, destination: Destination, claims: list[Claim], round_: Round) -> None:
        steps = destination.prepare(claims)
        self._slots.take(destination.lane, len(claims), destination.terms.most_at_once)
        now = timezone.now()
        self.take_in((destination, results.of_skip(step, now)) for step in steps if isinstance(step, Skip))
        round_.sends += [(destination, step) for step in steps if isinstance(step, Send)]


def _record(finished: Sequence[Finished]) -> bool:
    """Answers whether that may have made a resolve due, whose lane this round has not looked up."""
    if not finished:
        return False
    recorded = queue.record([result for _, result in finished])
    written = [result for _, result in finished if result.claim.line_id in recorded]
    followers.let_go(written)
    freed = resolves.let_go(written)
    by_lane = defaultdict(list)
    for destination, result in finished:
        if result.claim.line_id in recorded:
            by_lane[destination.lane].append((destination, result))
    # In one order, so that two workers do not wait for each other's locks.
    for lane in sorted(by_lane):
        latest_destination, _ = by_lane[lane][-1]
        _react(latest_destination, [result for _, result in by_lane[lane]])
    return freed


def _react(destination: Destination, recorded: Sequence[Result]) -> None:
    counts.count_recorded(destination.lane, recorded)
    if pauses := [result.paused_until for result in recorded if result.paused_until]:
        queue.pause(destination.lane, max(pauses))
    if undelivered := [result for result in recorded if result.outcome in UNDELIVERED]:
        destination.report(undelivered)
