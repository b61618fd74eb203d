"""Numbers, spans of time and lists, written out for use in a sentence."""

from collections.abc import Iterable
from datetime import timedelta

from django.template.defaultfilters import pluralize

_MOST_LISTED = 8
_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))


def span(time: timedelta) -> str:
    """Roughly how long. Django's `timesince` knows no seconds."""
    seconds = int(time.total_seconds())
    unit, size = next(((unit, size) for unit, size in _UNITS if seconds >= 2 * size), ("second", 1))
    return counted(seconds // size, unit)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{pluralize(number)}"


def listed(words: Iterable[str], joint: str = "and") -> str:
    """As in "a, b and c". A long list ends in a count."""
    words = list(words)
    if len(words) > _MOST_LISTED:
        words[_MOST_LISTED - 1 :] = [f"{len(words) - _MOST_LISTED + 1} more"]
    return f" {joint} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
