"""Times as senders write them: RFC 3339, or Unix seconds."""

import re
from datetime import UTC, datetime, timedelta

from apps.base.errors import Invalid

_RFC_3339 = re.compile(
    r"(?P<minute>\d{4}-\d\d-\d\d[T ]\d\d:\d\d):(?P<second>\d\d)(?P<fraction>\.\d+)?"
    r"(?P<offset>Z|[+-]\d\d:?\d\d)?",
    re.ASCII,
)
# Shorter digits, such as 2026 or 20260504, are more likely a date than a moment of 1970.
_SECONDS_AS_TEXT = re.compile(r"\d{9,13}(\.\d+)?", re.ASCII)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Well inside what `datetime` holds, so that a stored time can be shown in any zone.
_YEARS = range(1900, 9999)


def read_time(value: object) -> datetime | None:
    """The moment in UTC, or None for the year 1, which is how Go programs write "no time"."""
    if isinstance(value, str):
        value = value.strip().upper()
        value = float(value) if _SECONDS_AS_TEXT.fullmatch(value) else value
    try:
        moment = _from_text(value) if isinstance(value, str) else _from_seconds(value)
    except ValueError:
        raise _unreadable() from None
    except OverflowError:
        raise _out_of_range() from None
    if moment.year == 1:
        return None
    if moment.year not in _YEARS:
        raise _out_of_range()
    return moment.astimezone(UTC)


def _from_text(text: str) -> datetime:
    parts = _RFC_3339.fullmatch(text)
    if not parts:
        raise _unreadable()
    if not parts["offset"]:
        raise Invalid("A time without an offset is ambiguous. End it with Z, or an offset like +02:00.")
    # `datetime` has no leap second, so one is read as the second before it.
    second = "59" if parts["second"] == "60" else parts["second"]
    return datetime.fromisoformat(f"{parts['minute']}:{second}{parts['fraction'] or ''}{parts['offset']}")


def _from_seconds(value: object) -> datetime:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise _unreadable()
    return _EPOCH + timedelta(seconds=value)


def _unreadable() -> Invalid:
    return Invalid("This is not a time. Write it like 2026-05-04T10:00:00Z, or as Unix seconds.")


def _out_of_range() -> Invalid:
    return Invalid("Give a time in the years 1900 to 9998. A number counts seconds, not milliseconds.")
