"""Event uids are version 7 UUIDs: they sort by arrival, and exist before the event is written."""

import secrets
from collections.abc import Iterator
from datetime import datetime
from itertools import count
from uuid import UUID

_VERSION_AND_VARIANT = 7 << 76 | 2 << 62


def uids_from(now: datetime) -> Iterator[UUID]:
    """Rising uids for the events of one batch."""
    start = first_uid_at(now).int | secrets.randbits(61)
    return (UUID(int=number) for number in count(start))


def first_uid_at(moment: datetime) -> UUID:
    """No event that arrived at `moment` or later has a lower uid, so a span of time is a span of uids."""
    milliseconds, microseconds = divmod(round(moment.timestamp() * 1_000_000), 1000)
    return UUID(int=milliseconds << 80 | microseconds << 64 | _VERSION_AND_VARIANT)
