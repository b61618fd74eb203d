"""A weekly stretch of wall-clock time in one zone, such as a rule's window or someone's quiet hours."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import count
from typing import Any, Self
from zoneinfo import ZoneInfo

DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")

_DAY = timedelta(days=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EPOCH_ON_THE_WALL = _EPOCH.replace(tzinfo=None)


@dataclass(frozen=True, slots=True)
class Window:
    """The start is inside and the end outside. One that passes midnight belongs to the day it starts."""

    # At least one, with Monday as 0.
    days: frozenset[int]
    start: time
    end: time
    zone: ZoneInfo

    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> Self:
        return cls(
            frozenset(DAYS.index(day) for day in stored["days"]),
            time.fromisoformat(stored["start"]),
            time.fromisoformat(stored["end"]),
            ZoneInfo(stored["time_zone"]),
        )

    def next_open(self, at: datetime) -> datetime:
        """`at` itself if the window is open then, or else when it next opens."""
        opens, _ = self.span_at(at)
        return max(opens, at)

    def span_at(self, at: datetime) -> tuple[datetime, datetime]:
        """The opening and closing that surround `at`, or else the next ones."""
        yesterday = at.astimezone(self.zone).date() - timedelta(days=1)
        return next(span for span in self._spans_from(yesterday) if span[1] > max(span[0], at))

    def spans(self, start: datetime, end: datetime) -> Iterator[tuple[datetime, datetime]]:
        """Each opening and its closing, in order and cut to the span."""
        for opens, closes in self._spans_from(start.astimezone(self.zone).date() - timedelta(days=1)):
            if opens >= end:
                return
            if max(opens, start) < min(closes, end):
                yield max(opens, start), min(closes, end)

    def _spans_from(self, first: date) -> Iterator[tuple[datetime, datetime]]:
        for offset in count():
            day = first + timedelta(days=offset)
            if day.weekday() in self.days:
                last_day = day if self.start < self.end else day + timedelta(days=1)
                opens, closes = datetime.combine(day, self.start), datetime.combine(last_day, self.end)
                yield instant(opens, self.zone), instant(closes, self.zone)


def instant(wall: datetime, zone: ZoneInfo) -> datetime:
    """When the clocks first show this time or, if they skip it, the moment they jump."""
    # A year of hourly shifts asks this 9,000 times, and on most days a subtraction is all that it takes.
    offset = zone.utcoffset(wall)
    if offset is not None and offset == zone.utcoffset(wall + _DAY):
        return _EPOCH + (wall - _EPOCH_ON_THE_WALL - offset)
    shown = wall.replace(tzinfo=zone)
    first, other = shown.astimezone(UTC), shown.replace(fold=1).astimezone(UTC)
    if first <= other:
        return first
    # The clocks skip this time, as 02:30 in spring. Its two interpretations lie on either side of the jump.
    seconds = range(int(other.timestamp()), int(first.timestamp()) + 1)
    jump = bisect_left(seconds, True, key=lambda second: datetime.fromtimestamp(second, zone) >= shown)
    return datetime.fromtimestamp(seconds[jump], UTC)
