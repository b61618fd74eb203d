"""Each process counts in memory and adds to the totals now and then, so no request or send waits for them."""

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

# A route's line to a tool or an automation.
ROUTE = "route"
# The channel or bridge was deleted.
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
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._unsaved: Counts = Counter()
        self._counting, self._saving = threading.Lock(), threading.Lock()

    def add(self, metric: Metric, counts: Mapping[Counted, int], **_: Any) -> None:
        with self._counting:
            for counted, number in counts.items():
                self._unsaved[metric, counted] += number

    def save(self) -> None:
        """If the database fails, the counts stay for the next time."""
        with self._saving:
            with self._counting:
                counts = self._unsaved.copy()
            if counts:
                _add_to_totals(counts)
            with self._counting:
                self._unsaved -= counts


class Saver:
    """Saves from a process's first count to its end, be it a server, a command or someone's own program."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._thread: threading.Thread | None = None

    def start(self, **_: Any) -> None:
        if not (self._thread and self._thread.is_alive()):  # A fork leaves threads behind.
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
    # In one order, so that two processes wait for each other and do not deadlock.
    rows = sorted((*key, number) for key, number in _by_kind(counts).items())
    statement = _ADD.format(rows=", ".join([f"({sql.marks(4)})"] * len(rows)))
    sql.run(statement, *(value for row in rows for value in row))


def _by_kind(counts: Counts) -> Counter[tuple[str, str, str]]:
    channels = Channel.objects.only("kind").in_bulk({pk for _, (_, pk, _) in counts if pk})
    kinds = {pk: channel.kind for pk, channel in channels.items()}
    totals: Counter[tuple[str, str, str]] = Counter()
    for (metric, (result, channel_id, policy)), number in counts.items():
        kind = "" if metric == Metric.EVENTS else kind_of(channel_id, policy, kinds)
        totals[str(metric), kind, str(result)] += number
    return totals


def kind_of(channel_id: int | None, policy: str, kinds: Mapping[int, str]) -> str:
    """`kinds` has the kind of each channel that exists, by its id."""
    if channel_id is None:
        return ROUTE if policy == Policy.ROUTE else GONE
    return kinds.get(channel_id, GONE)


tally = Tally()
saver = Saver(tally)


atexit.register(saver.finish)


os.register_at_fork(after_in_child=tally.forget)
