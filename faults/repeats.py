"""Finds the sends that came again after the receiver had accepted them, and the faults that explain them."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from faults.arrivals import Target
from faults.record import Fault, Kind, Record

_WORKER_PAUSES = (Kind.PAUSE_WORKER, Kind.FREEZE_WORKER)
# These faults can keep a receiver's answer from being recorded, so that the line is sent again. A frozen web
# process is among them because it may hold a lock that the worker needs to record the answer.
_CAUSES = (*_WORKER_PAUSES, Kind.KILL_WORKER, Kind.FREEZE_WEB, Kind.RESTART_POSTGRES, Kind.CRASH_POSTGRES)
# How long an answer may be on its way into the ledger, or a send on its way to the receiver.
UNDER_WAY_SECONDS = 3
# A lease outlasts its send by 5 s, and the first retry waits as long, so a repeat should never come at once.
# The limit is lower than that to allow for a busy machine.
LEAST_GAP_SECONDS = 2
# The most repeats that one fault can explain: what two workers can have under way in their shared slots.
MOST_PER_FAULT = 2 * 512


class Repeat(NamedTuple):
    target: Target
    delivery_id: str
    first_at: float
    # When the receiver answered the earlier send, which is later only if it was slow on purpose.
    answered_at: float
    at: float

    @property
    def waited(self) -> bool:
        return self.at - self.first_at >= LEAST_GAP_SECONDS


def repeats(record: Record) -> Iterator[Repeat]:
    for target, tries in record.tries.items():
        for before, again in pairwise(one for one in tries if one.taken):
            yield Repeat(target, again.delivery_id, before.at, before.at + before.delay, again.at)


def unexplained(record: Record) -> Iterator[Repeat]:
    """The repeats that neither a fault nor a time-out explains.

    The events of a summary or of an automation's run share one send, so they count as one repeat.

    A busy machine can make a send time out without any fault, so a time-out in the ledger explains a repeat
    too. It does not if the mail server was slow on purpose, because the worker must wait for that answer.
    """
    charged = Counter[Fault]()
    for repeat in {(one.delivery_id, one.at): one for one in repeats(record)}.values():
        causes = (one for one in record.faults if charged[one] < MOST_PER_FAULT and _explains(one, repeat))
        if cause := next(causes, None):
            charged[cause] += 1
        elif not _timed_out(repeat, record):
            yield repeat


def _timed_out(repeat: Repeat, record: Record) -> bool:
    return repeat.waited and repeat.answered_at == repeat.first_at and repeat.target.event in record.timed_out


def _explains(fault: Fault, repeat: Repeat) -> bool:
    if fault.kind not in _CAUSES or repeat.at < fault.start:
        return False
    # A paused worker that goes on makes the sends that it had claimed, even if the other worker has made
    # them.
    woke_to_it = any(abs(at - fault.end) <= UNDER_WAY_SECONDS for at in (repeat.first_at, repeat.at))
    answer_lost = (
        fault.start - UNDER_WAY_SECONDS <= repeat.answered_at
        and repeat.first_at <= fault.end + UNDER_WAY_SECONDS
    )
    return (woke_to_it and fault.kind in _WORKER_PAUSES) or (answer_lost and repeat.waited)
