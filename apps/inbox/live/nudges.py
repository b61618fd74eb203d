"""Saying whose inbox has changed. The caller pays for a set union, and a thread does the rest."""

import atexit
import logging
import threading
import time
from collections.abc import Iterable
from functools import partial

from django.db import transaction

from apps.inbox.live.pubsub import TROUBLES, Topics, carrier, topics_of

logger = logging.getLogger(__name__)

# The first nudge goes at once. Those that follow within this time go as one.
GAP_SECONDS = 0.05
REST_AFTER_FAILURE_SECONDS = 0.5


def nudge(people: Iterable[int] = (), workspaces: Iterable[int] = ()) -> None:
    """Once the transaction commits, nudge these people and every member of these workspaces, given by id."""
    if topics := topics_of(people, workspaces):
        transaction.on_commit(partial(_nudger.add, topics), robust=True)


class Nudger:
    def __init__(self) -> None:
        self._wanted: set[str] = set()
        self._change = threading.Condition()
        self._sending = threading.Lock()
        self._thread: threading.Thread | None = None
        self._failing = False

    def add(self, topics: Topics) -> None:
        with self._change:
            self._wanted |= topics
            self._change.notify()
            if not (self._thread and self._thread.is_alive()):  # A fork leaves threads behind.
                self._thread = threading.Thread(target=self._run, name="nudger", daemon=True)
                self._thread.start()

    def flush(self) -> None:
        with self._sending:
            with self._change:
                topics, self._wanted = frozenset(self._wanted), set()
            if topics:
                self._send(topics)

    def _run(self) -> None:
        while True:
            with self._change:
                self._change.wait_for(lambda: self._wanted)
            self.flush()
            time.sleep(REST_AFTER_FAILURE_SECONDS if self._failing else GAP_SECONDS)

    def _send(self, topics: Topics) -> None:
        """What cannot be sent is kept. It is a set, so an outage of any length costs one entry a person."""
        try:
            carrier().send(topics)
        except TROUBLES as error:
            if not self._failing:
                logger.warning("Live updates wait, since nudges cannot be sent: %s", error)
            self._failing = True
            with self._change:
                self._wanted |= topics
        else:
            self._failing = False


_nudger = Nudger()
# A script that publishes one event ends before the thread has had its turn.
atexit.register(_nudger.flush)
