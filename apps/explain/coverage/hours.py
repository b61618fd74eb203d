"""Sets of time, kept as intervals, and how to say one in few words."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import chain, groupby

from apps.base.words import named_day
from apps.events.windows import DAYS
from apps.rules.sentences import named_days

# The start is inside and the end outside.
Span = tuple[datetime, datetime]

_DAY, _WEEK = timedelta(days=1), timedelta(weeks=1)
_MOST_PHRASES = 4


@dataclass(frozen=True, slots=True)
class Hours:
    """Its spans are in order and do not touch, so two sets of the same time are equal."""

    spans: tuple[Span, ...] = ()

    @staticmethod
    def of(spans: Iterable[Span]) -> "Hours":
        merged: list[Span] = []
        for start, end in sorted(spans):
            if merged and start <= merged[-1][1]:
                merged[-1] = merged[-1][0], max(merged[-1][1], end)
            else:
                merged.append((start, end))
        return Hours(tuple(merged))

    @staticmethod
    def union(sets: Iterable["Hours"]) -> "Hours":
        filled = [one for one in sets if one]
        return filled[0] if len(filled) == 1 else Hours.of(chain.from_iterable(one.spans for one in filled))

    def __bool__(self) -> bool:
        return bool(self.spans)

    def __or__(self, other: "Hours") -> "Hours":
        return Hours.union((self, other))

    def __and__(self, other: "Hours") -> "Hours":
        return self - (self - other)

    def __sub__(self, other: "Hours") -> "Hours":
        if not other:
            return self
        left, cuts = [], list(reversed(other.spans))
        for start, end in self.spans:
            while cuts and cuts[-1][0] < end:
                if cuts[-1][0] > start:
                    left.append((start, cuts[-1][0]))
                start = max(start, cuts[-1][1])
                if start > end:
                    break  # The same cut may reach into the next span.
                cuts.pop()
            if start < end:
                left.append((start, end))
        return Hours(tuple(left))


NEVER = Hours()


def in_words(hours: Hours, period: Span, zone: tzinfo) -> str:
    """As in "Sat and Sun all day; Wed 13 Jan 10:00 to Thu 14 Jan 12:00". `hours` lie within the `period`.

    What comes every week is said once. From here on, times are those on the zone's wall clock.
    """
    if hours.spans == (period,):
        return "At all times"
    within, spans = _on_the_wall(period, zone), {_on_the_wall(one, zone) for one in hours.spans}
    weekly = {one for one in map(_Weekly.like, spans) if one.length < _WEEK and one.during(within) <= spans}
    single = sorted(spans.difference(*(one.during(within) for one in weekly)))
    phrases = [*_weekly_phrases(weekly), *(_dated(run, within) for run in _daily_runs(single))]
    if len(phrases) > _MOST_PHRASES + 1:
        phrases[_MOST_PHRASES:] = [f"and {len(phrases) - _MOST_PHRASES} more"]
    words = "; ".join(phrases)
    return words[:1].upper() + words[1:]


def _on_the_wall(span: Span, zone: tzinfo) -> Span:
    start, end = (edge.astimezone(zone).replace(tzinfo=None) for edge in span)
    return start, end


@dataclass(frozen=True, slots=True, order=True)
class _Weekly:
    """A span that comes back each week."""

    day: int
    start: time
    length: timedelta

    @staticmethod
    def like(span: Span) -> "_Weekly":
        return _Weekly(span[0].weekday(), span[0].time(), span[1] - span[0])

    def during(self, period: Span) -> set[Span]:
        """Its spans, cut to the period."""
        begins, ends = period
        monday = datetime.combine(begins.date() - begins.weekday() * _DAY, self.start)
        weeks = range(-1, (ends - begins) // _WEEK + 2)
        starts = (monday + self.day * _DAY + number * _WEEK for number in weeks)
        cut = ((max(start, begins), min(start + self.length, ends)) for start in starts)
        return {span for span in cut if span[0] < span[1]}


def _weekly_phrases(weekly: Iterable[_Weekly]) -> Iterator[str]:
    days_by_times = defaultdict(list)
    for one in sorted(weekly):
        days_by_times[one.start, one.length].append(one.day)
    for (start, length), days in days_by_times.items():
        begins = datetime.combine(date.min, start)
        if start == time() and not length % _DAY:
            yield f"{_days(day + later for day in days for later in range(length.days))} all day"
        elif length < _DAY:
            yield f"{_days(days)} {_clock((begins, begins + length))}"
        else:
            ends = begins + length
            later = (ends.date() - begins.date()).days
            for day in days:
                last = f"the next {_days([day])}" if later == len(DAYS) else _days([day + later])
                yield f"{_days([day])} {start:%H:%M} to {last} {ends:%H:%M}"


def _days(numbers: Iterable[int]) -> str:
    return named_days([DAYS[number % len(DAYS)] for number in numbers]).removeprefix("on ")


def _daily_runs(spans: list[Span]) -> Iterator[list[Span]]:
    """Group the spans that have the same times on days that follow one another."""

    def moved_back(numbered: tuple[int, Span]) -> list[datetime]:
        return [edge - numbered[0] * _DAY for edge in numbered[1]]

    return ([span for _, span in run] for _, run in groupby(enumerate(spans), moved_back))


def _dated(run: list[Span], period: Span) -> str:
    start, end = run[0]
    if len(run) > 1:
        return f"{named_day(start)} to {named_day(run[-1][0])}, each day {_clock(run[0])}"
    if start == period[0]:
        return f"from now until {named_day(end)} {end:%H:%M}"
    if end == period[1]:
        return f"from {named_day(start)} {start:%H:%M} on"
    if end - start < _DAY:
        return f"{named_day(start)} {_clock(run[0])}"
    return f"{named_day(start)} {start:%H:%M} to {named_day(end)} {end:%H:%M}"


def _clock(span: Span) -> str:
    start, end = (f"{edge:%H:%M}" for edge in span)
    return f"{start}–{'24:00' if end == '00:00' else end}"
