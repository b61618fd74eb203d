"""Keeping an exception to the lane, or the line, that caused it.

A line that cannot be prepared gets a failed attempt. So its history says what happened, it is retried and can
be replayed, and its lane counts as failing.
"""

import logging
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from django.db import connection, transaction

from apps.base.database import OUTAGES
from apps.delivery.answers import Answer, TryAgain
from apps.delivery.courier.results import STANDARD_WAITS
from apps.delivery.courier.types import Claim, Destination, FindDestinations, Send, Skip
from apps.delivery.guard import Outbound

logger = logging.getLogger(__name__)


@dataclass
class _Unreachable(Destination):
    """Stands in for a destination that raised."""

    lane: str
    fault: str

    def prepare(self, claims: Sequence[Claim]) -> list[Send]:
        return [Send([claim], self._fail, STANDARD_WAITS) for claim in claims]

    async def _fail(self, outbound: Outbound) -> Answer:
        return TryAgain(f"notifyhub could not prepare the send ({self.fault}). The worker's log has more.")


def find(find_destinations: FindDestinations, keys: Sequence[str]) -> Mapping[str, Destination]:
    """If finding them all raises, each half is tried by itself, until the lane at fault stands alone."""
    try:
        return find_destinations(keys)
    except OUTAGES:
        raise
    except Exception as error:
        if len(keys) == 1:
            return {keys[0]: _Unreachable(keys[0], log(error, "finding", keys[0]))}
    half = len(keys) // 2
    return {**find(find_destinations, keys[:half]), **find(find_destinations, keys[half:])}


def prepare(destination: Destination, claims: Sequence[Claim]) -> Sequence[Send | Skip]:
    """It never raises. Claims are left out if the database is out of reach, which is no fault of theirs."""
    try:
        return destination.prepare(claims)
    except Exception as error:
        if isinstance(error, OUTAGES) and not _database_answers():
            return []
        if len(claims) == 1 or isinstance(error, OUTAGES):
            return _Unreachable(destination.lane, log(error, "preparing", destination.lane)).prepare(claims)
    half = len(claims) // 2
    return [*prepare(destination, claims[:half]), *prepare(destination, claims[half:])]


@contextmanager
def contained(doing: str, lane: str) -> Iterator[None]:
    """If the block raises, undo what it wrote and go on. Only an outage of the database gets out."""
    try:
        with transaction.atomic():
            yield
    except OUTAGES:
        raise
    except Exception as error:
        log(error, doing, lane)


def log(error: Exception, doing: str, lane: str) -> str:
    """The error's own text may quote a secret, so only its type and its place are logged."""
    fault, place = type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
    logger.error("%s while %s the lane %s\n%s", fault, doing, lane, place)
    return fault


def _database_answers() -> bool:
    try:
        connection.cursor().execute("SELECT 1")
    except OUTAGES:
        return False
    return True
