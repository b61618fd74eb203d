"""Which alerts the tried rule is escalating. That decides whether a wave that reaches nobody is passed on."""

from datetime import datetime, timedelta
from typing import NamedTuple

from apps.explain.backtest.history import Fate


class Firing(NamedTuple):
    trouble: object
    came_at: datetime
    fate: Fate


class Escalations:
    """A rule runs one escalation at a time for an alert.

    One lasts until its last wave, unless the real alert was taken or ended before that.
    """

    def __init__(self) -> None:
        self._ends: dict[object, datetime] = {}

    def may_start(self, firing: Firing, now: datetime) -> bool:
        taken_at = firing.fate.taken_at
        taken_while_held = taken_at is not None and firing.came_at < taken_at <= now
        return not taken_while_held and self._ends.get(firing.trouble, now) <= now

    def start(self, firing: Firing | None, now: datetime, length: timedelta) -> None:
        if firing and self.may_start(firing, now):
            stops = (at for at in (firing.fate.taken_at, firing.fate.ended_at) if at and at >= now)
            self._ends[firing.trouble] = min([now + length, *stops])

    def forget_finished(self, now: datetime) -> None:
        self._ends = {trouble: end for trouble, end in self._ends.items() if end > now}
