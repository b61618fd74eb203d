"""Lays a schedule out as weeks of the reader's zone, for `schedules/calendar.html`.

A week has a bar for each shift and gap, which shows its length. Under each day it lists those that begin on
that day, so that even a shift too short for a name on its bar can be read and chosen.
"""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from typing import NamedTuple

from django.utils import timezone

from apps.base.words import day_and_time, in_utc
from apps.events.windows import instant
from apps.schedules.selectors import Standing
from apps.schedules.shifts import gaps_between

WEEKS_SHOWN = 4
WEEK = timedelta(weeks=1)
# A shift of this length or more, such as one that never ends, is covered a week at a time.
LONG = timedelta(days=35)

# As many as `schedules.css` has.
_HUES = 6
# A day with more handovers than this is folded.
_MOST_UNFOLDED = 4
# The width that a name needs on a wide screen and on a phone, in percent of a week.
_ROOM_FOR_NAME, _ROOM_ON_PHONE = 5, 13


class Stretch(NamedTuple):
    """A shift or, with no person, a gap."""

    starts_at: datetime
    ends_at: datetime
    person_id: int | None

    @property
    def query(self) -> str:
        """How a link names it. The cover page refuses a link that is no longer true."""
        return f"from={in_utc(self.starts_at)}&to={in_utc(self.ends_at)}&holder={self.person_id or 0}"


@dataclass(frozen=True, slots=True)
class Bar:
    """The part of a shift or a gap that lies in one week."""

    name: str
    # Who and when, in full.
    description: str
    # The time of day at which it begins. It is empty if it goes on from the week before.
    begins: str
    classes: str
    left: float
    width: float
    is_override: bool
    # What a click offers to cover. None if it is over.
    offer: Stretch | None

    @property
    def room(self) -> str:
        return "roomy" if self.width >= _ROOM_ON_PHONE else "snug" if self.width >= _ROOM_FOR_NAME else ""


@dataclass(frozen=True, slots=True)
class Day:
    date: date
    starts_at: datetime
    ends_at: datetime
    is_today: bool
    handovers: list[Bar] = field(default_factory=list)

    @property
    def odd_hours(self) -> str:
        """Its length, if the clocks change on it."""
        hours = (self.ends_at - self.starts_at) / timedelta(hours=1)
        return "" if hours == 24 else f"{hours:g}"

    @property
    def is_folded(self) -> bool:
        return len(self.handovers) > _MOST_UNFOLDED

    @property
    def excerpt(self) -> list[Bar]:
        """What shows while it is folded: the first few that are not over."""
        return ([bar for bar in self.handovers if bar.offer] or self.handovers)[:_MOST_UNFOLDED]


@dataclass(slots=True)
class Week:
    days: list[Day]
    bars: list[Bar] = field(default_factory=list)
    # The position of the present moment, if it is in this week.
    now: float | None = None

    def day_number(self, at: datetime) -> int:
        return bisect_right(self.days, at, key=lambda day: day.starts_at) - 1

    def position(self, at: datetime) -> float:
        """In percent. Each day is a seventh of the width, however many hours it has."""
        if at >= self.days[-1].ends_at:
            return 100
        day = self.days[number := self.day_number(at)]
        return (number + (at - day.starts_at) / (day.ends_at - day.starts_at)) * 100 / 7


def monday_of(day: date) -> date:
    return day - timedelta(days=day.weekday())


def wall_time(at: datetime) -> str:
    return day_and_time(timezone.localtime(at))


class Calendar:
    """Iterating gives the weeks."""

    def __init__(self, standing: Standing, reader_id: int, now: datetime, monday: date | None = None) -> None:
        self.standing, self._reader_id, self._now = standing, reader_id, now
        self._monday = monday or monday_of(timezone.localdate(now))
        people = dict.fromkeys(pk for one in standing.schedule.rotations for pk in one["people"])
        self._hues = {pk: number % _HUES for number, pk in enumerate(people | dict.fromkeys(standing.names))}

    def __iter__(self) -> Iterator[Week]:
        weeks = [Week(self._days(self._monday + number * WEEK)) for number in range(WEEKS_SHOWN)]
        # The margins show where the first and the last shift really begin and end, unless they are long.
        stretches = self._stretches(weeks[0].days[0].starts_at - LONG, weeks[-1].days[-1].ends_at + LONG)
        return (self._filled(week, stretches) for week in weeks)

    @property
    def current(self) -> Stretch:
        """What remains of the running shift or gap, or a week of a long one."""
        duty = self.standing.duty
        end = duty.until if duty.person_id else duty.next and duty.next.starts_at
        if end is None or end - self._now >= LONG:
            end = self._now.replace(second=0, microsecond=0) + WEEK
        return Stretch(self._now, end, duty.person_id)

    def _days(self, monday: date) -> list[Day]:
        zone, today = timezone.get_current_timezone(), timezone.localdate(self._now)
        dates = [monday + timedelta(days=number) for number in range(8)]
        midnights = [instant(datetime.combine(one, time()), zone) for one in dates]
        return [Day(one, *span, one == today) for one, span in zip(dates, pairwise(midnights), strict=False)]

    def _stretches(self, start: datetime, end: datetime) -> list[Stretch]:
        shifts = self.standing.fact.shifts(start, end)
        gaps = (Stretch(*gap, None) for gap in gaps_between(shifts, start, end))
        return sorted([*(Stretch(*shift) for shift in shifts), *gaps])

    def _filled(self, week: Week, stretches: list[Stretch]) -> Week:
        start, end = week.days[0].starts_at, week.days[-1].ends_at
        for whole in stretches:
            part = Stretch(max(whole.starts_at, start), min(whole.ends_at, end), whole.person_id)
            if part.starts_at < part.ends_at:
                week.bars.append(bar := self._bar(week, whole, part))
                if bar.begins:
                    week.days[week.day_number(part.starts_at)].handovers.append(bar)
        if start <= self._now < end:
            week.now = week.position(self._now)
        return week

    def _bar(self, week: Week, whole: Stretch, part: Stretch) -> Bar:
        offer = part if whole.ends_at - whole.starts_at >= LONG else whole
        name, look = self._name_and_look(whole.person_id)
        left, is_over = week.position(part.starts_at), part.ends_at <= self._now
        return Bar(
            name=name,
            description=f"{name}: {wall_time(offer.starts_at)} to {wall_time(offer.ends_at)}",
            begins=f"{timezone.localtime(part.starts_at):%H:%M}" if part.starts_at == whole.starts_at else "",
            classes=f"{look} over" if is_over else look,
            left=left,
            width=week.position(part.ends_at) - left,
            is_override=self._is_override(part),
            offer=None if offer.ends_at <= self._now else offer,
        )

    def _name_and_look(self, person_id: int | None) -> tuple[str, str]:
        if person_id is None:
            return "Nobody", "gap"
        if person_id == self._reader_id:
            return "You", "own"
        return self.standing.names[person_id], f"hue-{self._hues[person_id]}"

    def _is_override(self, part: Stretch) -> bool:
        return any(
            one.person_id == part.person_id and one.starts_at < part.ends_at and part.starts_at < one.ends_at
            for one in self.standing.fact.overrides
        )
