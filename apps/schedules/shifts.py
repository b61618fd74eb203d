"""Works out who is on call from a schedule's layers. Nothing here queries or reads the clock.

    overrides      the newest is uppermost
    rotations      the last in the list is uppermost

The uppermost layer that has someone decides. A person who is not an active member is passed over.
"""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from heapq import heappop, heappush
from itertools import count, pairwise
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple, Self
from zoneinfo import ZoneInfo

from apps.events.windows import Window, instant

FOREVER = datetime.max.replace(tzinfo=UTC)
# Nothing looks further ahead than this at once.
YEAR = timedelta(days=366)


class Shift(NamedTuple):
    """One person on call. The start is inside and the end outside."""

    starts_at: datetime
    ends_at: datetime
    person_id: int


class Duty(NamedTuple):
    """Who is on call at some time, and what follows within a year."""

    person_id: int | None
    # None if nobody is on call, or if the shift does not end within the year.
    until: datetime | None
    next: Shift | None


class Move(NamedTuple):
    """A span that a change has taken from one person and given to another. None stands for nobody."""

    starts_at: datetime
    ends_at: datetime
    from_id: int | None
    to_id: int | None


class OverrideFact(NamedTuple):
    """Of two overrides at the same time, the one with the higher layer counts."""

    starts_at: datetime
    ends_at: datetime
    person_id: int
    layer: int


@dataclass(frozen=True, slots=True)
class Rotation:
    """People who follow one another on call. Shifts are numbered from 0, and counted on the wall clock."""

    # Who takes each shift of one cycle. It is empty if all the rotation's people have left.
    takers: tuple[int, ...]
    # A wall time in `zone`.
    first_handover: datetime
    length: timedelta
    zone: ZoneInfo
    window: Window | None

    @classmethod
    def read(cls, stored: Mapping[str, Any], time_zone: str, present: Collection[int]) -> Self:
        window = stored.get("window")
        return cls(
            _takers(stored["people"], present),
            datetime.fromisoformat(stored["first_handover"]),
            timedelta(minutes=round(stored["shift_hours"] * 60)),
            ZoneInfo(time_zone),
            Window.read({**window, "time_zone": time_zone}) if window else None,
        )

    def person_at(self, at: datetime) -> int | None:
        number = self._number_at(at)
        if number < 0 or not self.takers or (self.window and self.window.next_open(at) > at):
            return None
        return self.takers[number % len(self.takers)]

    def shifts(self, start: datetime, end: datetime) -> Iterator[Shift]:
        """In order, and cut to the span and to the window."""
        if self.takers:
            for opens, closes in self.window.spans(start, end) if self.window else [(start, end)]:
                yield from self._shifts_ignoring_window(opens, closes)

    def _shifts_ignoring_window(self, start: datetime, end: datetime) -> Iterator[Shift]:
        first = max(self._number_at(start), 0)
        begins = max(self._handover(first), start)
        for number in count(first):
            if begins >= end:
                return
            ends = min(self._handover(number + 1), end)
            # A shift has no length if it lies within the hour that the clocks skip.
            if ends > begins:
                yield Shift(begins, ends, self.takers[number % len(self.takers)])
            begins = ends

    def _handover(self, number: int) -> datetime:
        return instant(self.first_handover + number * self.length, self.zone)

    def _number_at(self, at: datetime) -> int:
        """The number of the shift at this time, which is negative before the first handover."""
        wall = at.astimezone(self.zone).replace(tzinfo=None)
        number = max((wall - self.first_handover) // self.length, -1)
        # When the clocks show 02:15 for the second time, a handover at 02:30 has happened already.
        while self._handover(number + 1) <= at:
            number += 1
        return number


def _takers(people: Sequence[int], present: Collection[int]) -> tuple[int, ...]:
    """The next person who is present takes the shift of one who is not, so that no other shift moves."""
    following = next((one for one in people if one in present), None)
    if following is None:
        return ()
    takers = []
    for one in reversed(people):
        following = one if one in present else following
        takers.append(following)
    return tuple(reversed(takers))


@dataclass(frozen=True, slots=True)
class Version:
    """A schedule's rotations and the people who are present, from the end of the version before it."""

    until: datetime
    rotations: tuple[Rotation, ...]
    present: Collection[int]

    @classmethod
    def read(
        cls, until: datetime, time_zone: str, rotations: Iterable[Mapping[str, Any]], present: Collection[int]
    ) -> Self:
        return cls(until, tuple(Rotation.read(one, time_zone, present) for one in rotations), present)


@dataclass(frozen=True, slots=True)
class ScheduleFact:
    """A schedule with its whole history."""

    id: int
    name: str
    # Oldest first. The last is today's, and lasts `FOREVER`.
    versions: Sequence[Version]
    # In the order of their ends. The layer of each is its id.
    overrides: Sequence[OverrideFact]

    @property
    def person_ids(self) -> set[int]:
        """Everyone who may be on call in it, at any time."""
        takers = {pk for version in self.versions for one in version.rotations for pk in one.takers}
        return takers.union(one.person_id for one in self.overrides)

    def without(self, override_id: int) -> Self:
        return replace(self, overrides=[one for one in self.overrides if one.layer != override_id])

    def on_call(self, at: datetime) -> int | None:
        """The id of the person who is on call. It costs the same however old the rotations are."""
        version = self.versions[bisect_right(self.versions, at, key=attrgetter("until"))]
        if covering := [one for one in self._overrides_after(at, version) if one.starts_at <= at]:
            return max(covering, key=attrgetter("layer")).person_id
        return next(filter(None, (one.person_at(at) for one in reversed(version.rotations))), None)

    def shifts(self, start: datetime, end: datetime) -> list[Shift]:
        """In order, and cut to the span. A person's shifts that touch are one, and gaps are left out."""
        pieces: list[Shift] = []
        for version in self.versions[bisect_right(self.versions, start, key=attrgetter("until")) :]:
            if start >= end:
                break
            pieces += self._pieces(version, start, min(version.until, end))
            start = version.until
        return list(_joined(pieces))

    def each_shift(self, start: datetime, end: datetime) -> Iterator[Shift]:
        """Like `shifts`, but in growing stretches, so that a caller who stops early pays little."""
        return _joined(one for span in _growing_stretches(start, end) for one in self.shifts(*span))

    def duty_at(self, at: datetime) -> Duty:
        shifts = self.each_shift(at, at + YEAR)
        first = next(shifts, None)
        if first is None or first.starts_at > at:
            return Duty(None, None, first)
        return Duty(first.person_id, first.ends_at if first.ends_at < at + YEAR else None, next(shifts, None))

    def people_from(self, now: datetime) -> set[int]:
        """The ids of the active members in today's rotations, or in an override that is not over."""
        version = self.versions[-1]
        in_rotations = {person_id for one in version.rotations for person_id in one.takers}
        return in_rotations | {one.person_id for one in self._overrides_after(now, version)}

    def _pieces(self, version: Version, start: datetime, end: datetime) -> list[Shift]:
        """From the top down, each layer fills the gaps that those above it have left."""
        within = (one for one in self._overrides_after(start, version) if one.starts_at < end)
        pieces = list(_uppermost(within, start, end))
        for rotation in reversed(version.rotations):
            pieces += [one for gap in gaps_between(pieces, start, end) for one in rotation.shifts(*gap)]
            pieces.sort(key=itemgetter(0))
        return pieces

    def _overrides_after(self, at: datetime, version: Version) -> Iterator[OverrideFact]:
        unfinished = self.overrides[bisect_right(self.overrides, at, key=attrgetter("ends_at")) :]
        return (one for one in unfinished if one.person_id in version.present)


def moves(before: ScheduleFact, after: ScheduleFact, start: datetime, end: datetime) -> list[Move]:
    """Where two states of one schedule differ within the span, in order."""
    shifts = (*before.shifts(start, end), *after.shifts(start, end))
    edges = sorted({edge for one in shifts for edge in one[:2]})
    pieces = (Move(at, until, before.on_call(at), after.on_call(at)) for at, until in pairwise(edges))
    return [one for one in pieces if one.from_id != one.to_id]


def _uppermost(overrides: Iterable[OverrideFact], start: datetime, end: datetime) -> Iterator[Shift]:
    """Walk from each start or end to the next, keeping the overrides that have begun in a heap by layer."""
    coming = sorted(overrides, reverse=True)
    edges = sorted({min(max(edge, start), end) for one in coming for edge in one[:2]})
    begun: list[tuple[int, datetime, int]] = []
    for at, until in pairwise(edges):
        while coming and coming[-1].starts_at <= at:
            one = coming.pop()
            heappush(begun, (-one.layer, one.ends_at, one.person_id))
        while begun and begun[0][1] <= at:
            heappop(begun)
        if begun:
            yield Shift(at, until, begun[0][2])


def gaps_between(shifts: Sequence[Shift], start: datetime, end: datetime) -> list[tuple[datetime, datetime]]:
    """The stretches of the span that these shifts leave. They must be in order, and cut to the span."""
    ends, starts = [start, *(one.ends_at for one in shifts)], [*(one.starts_at for one in shifts), end]
    return [(at, until) for at, until in zip(ends, starts, strict=True) if at < until]


def _joined(pieces: Iterable[Shift]) -> Iterator[Shift]:
    """One shift for each run of a person's pieces that touch."""
    last = None
    for one in pieces:
        if last and last.person_id == one.person_id and last.ends_at == one.starts_at:
            last = last._replace(ends_at=one.ends_at)
        else:
            if last:
                yield last
            last = one
    if last:
        yield last


def _growing_stretches(start: datetime, end: datetime) -> Iterator[tuple[datetime, datetime]]:
    length = timedelta(days=2)
    while start < end:
        yield start, min(start + length, end)
        start, length = start + length, 2 * length
