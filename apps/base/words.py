"""Numbers, times, spans of time and lists, written out as text."""

from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, timedelta
from itertools import dropwhile, islice

from django.template.defaultfilters import pluralize

_MOST_LISTED = 8
_UNITS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}
_SYMBOLS = {"day": "d", "hour": "h", "minute": "min", "second": "s"}


def span(time: timedelta) -> str:
    """Roughly how long, as in "90 minutes". Django's `timesince` knows no seconds."""
    seconds = int(time.total_seconds())
    unit = next((unit for unit, size in _UNITS.items() if seconds >= 2 * size), "second")
    return counted(seconds // _UNITS[unit], unit)


def exact_span(seconds: int) -> str:
    """As in "1 hour 30 minutes". It is empty for no time."""
    return " ".join(counted(number, unit) for number, unit in _in_units(seconds) if number)


def brief_span(time: timedelta, units: int = 1) -> str:
    """As in "2 h" or, with two units, "2 h 59 min"."""
    parts = dropwhile(lambda part: part[0] == 0, _in_units(int(time.total_seconds())))
    largest = ((number, _SYMBOLS[unit]) for number, unit in islice(parts, units) if number)
    return " ".join(f"{number}\N{NO-BREAK SPACE}{symbol}" for number, symbol in largest) or "0 s"


def _in_units(seconds: int) -> Iterator[tuple[int, str]]:
    left = max(seconds, 0)
    for unit, size in _UNITS.items():
        number, left = divmod(left, size)
        yield number, unit


def named_day(day: date) -> str:
    """As in "Mon 4 Jan"."""
    return f"{day:%a} {day.day} {day:%b}"


def day_and_time(local: datetime) -> str:
    """As in "Mon 4 Jan, 09:00". The caller has put it in the reader's zone."""
    return f"{named_day(local)}, {local:%H:%M}"


def in_utc(moment: datetime) -> str:
    """For programs, as in "2027-01-04T09:00:00Z"."""
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{pluralize(number)}"


def listed(words: Iterable[str], joint: str = "and") -> str:
    """As in "a, b and c". A long list ends in a count."""
    words = list(words)
    if len(words) > _MOST_LISTED:
        words[_MOST_LISTED - 1 :] = [f"{len(words) - _MOST_LISTED + 1} more"]
    return f" {joint} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
