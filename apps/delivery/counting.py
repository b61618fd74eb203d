"""Announcing what the metrics count: events, attempts and ended lines.

The counts go out as a signal after the commit, so they cost no statement and a rollback counts nothing.
`apps.monitoring` listens.
"""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from functools import partial

from django.db import transaction
from django.dispatch import Signal

from apps.delivery.models import WAITING, Line


class Metric(StrEnum):
    EVENTS = "events"
    LINES = "lines"
    ATTEMPTS = "attempts"


# An event's status, a line's outcome or an attempt's result, then the channel id and the policy of the line.
# An event has neither of those.
Counted = tuple[str, int | None, str]

# Sent with a `metric` and its `counts`.
counted = Signal()


def count_events(statuses: Iterable[str]) -> None:
    count(Metric.EVENTS, ((status, None, "") for status in statuses))


def count_ended(lines: Iterable[Line]) -> None:
    """Count those of the lines that have ended. None of them may have been counted before."""
    ended = (line for line in lines if line.outcome not in WAITING)
    count(Metric.LINES, ((line.outcome, line.channel_id, line.policy) for line in ended))


def count(metric: Metric, each: Iterable[Counted]) -> None:
    if counts := Counter(each):
        transaction.on_commit(partial(counted.send_robust, None, metric=metric, counts=counts))
