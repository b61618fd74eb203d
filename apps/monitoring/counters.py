"""The counters behind `/metrics`.

Each process counts in memory, and a thread adds those counts to the `Total` rows every few seconds. That way
no request or send waits for a counter's row.
"""

import atexit
import logging
import os
import threading
import time
from collections import Counter
from collections.abc import Mapping
from typing import Any

from django.db import Error, close_old_connections

from apps.base import sql
from apps.base.background import BackgroundWork
from apps.delivery.counting import Counted, Metric
from apps.delivery.kinds import all_kinds
from apps.delivery.models import Channel
from apps.events.planning import Policy

# Lines are counted by the kind of their channel. These two kinds are for lines without a channel: a route's
# line to a tool or an automation, and a line whose channel or bridge has been deleted.
ROUTE = "route"
GONE = "gone"
KINDS = (*all_kinds(), ROUTE, GONE)
logger = logging.getLogger(__name__)
SAVE_SECONDS = 2
_ADD = """
    INSERT INTO monitoring_total (metric, kind, result, value) VALUES {rows}
    ON CONFLICT (metric, kind, result) DO UPDATE SET value = monitoring_total.value + excluded.value
"""
Counts = Counter[tuple[Metric, Counted]]


class Tally:
    """The counts of this process that have not been saved yet."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """Start empty. A forked child does this, or it would save its parent's counts a second time."""
        self._unsaved: Counts = Counter()
        self._counting, self._saving = threading.Lock(), threading.Lock()

    def add(self, metric: Metric, counts: Mapping[Counted, int], **_: Any) -> None:
        with self._counting:
            for counted, number in counts.items():
                self._unsaved[metric, counted] += number

    def save(self) -> None:
        """Add the counts to the totals. If the database fails, they are kept for the next save."""
        with self._saving:
            with self._counting:
                counts = self._unsaved.copy()
            if counts:
                _add_to_totals(counts)
            with self._counting:
                self._unsaved -= counts


class Saver:
    """Saves a tally every few seconds, and once more when the process ends.

    The thread starts at the first count, so this works in any process that publishes or sends: a server, a
    command, or someone's own Django program.
    """

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._thread: threading.Thread | None = None

    def start(self, **_: Any) -> None:
        if not (self._thread and self._thread.is_alive()):  # Threads do not survive a fork.
            self._thread = threading.Thread(target=self._run, name="tally", daemon=True)
            self._thread.start()

    def finish(self) -> None:
        if self._thread is None:
            return
        try:
            close_old_connections()
            self._tally.save()
        except Error as error:
            logger.warning("The last counts of this process are missing from the metrics: %s", error)

    def _run(self) -> None:
        saving = BackgroundWork("saving counts", self._tally.save)
        while True:
            time.sleep(SAVE_SECONDS)
            saving.run()


def _add_to_totals(counts: Counts) -> None:
    # Every process locks the rows in the same order, so that two saves at once cannot deadlock.
    rows = sorted((*key, number) for key, number in _by_kind(counts).items())
    statement = _ADD.format(rows=", ".join([f"({sql.placeholders(4)})"] * len(rows)))
    sql.run(statement, *(value for row in rows for value in row))


def _by_kind(counts: Counts) -> Counter[tuple[str, str, str]]:
    channels = Channel.objects.only("kind").in_bulk({pk for _, (_, pk, _) in counts if pk})
    kinds = {pk: channel.kind for pk, channel in channels.items()}
    totals: Counter[tuple[str, str, str]] = Counter()
    for (metric, (result, channel_id, policy)), number in counts.items():
        kind = "" if metric == Metric.EVENTS else _kind_of(channel_id, policy, kinds)
        totals[str(metric), kind, str(result)] += number
    return totals


def _kind_of(channel_id: int | None, policy: str, kinds: Mapping[int, str]) -> str:
    """`kinds` has the kind of each channel that exists, by its id."""
    if channel_id is None:
        return ROUTE if policy == Policy.ROUTE else GONE
    return kinds.get(channel_id, GONE)


tally = Tally()
saver = Saver(tally)
atexit.register(saver.finish)
os.register_at_fork(after_in_child=tally.forget)
