"""A line's history: a record for each attempt, with the middle of a long series of failures folded into one.

An urgent line can be tried over 200 times. Its first and latest attempts keep their records, and one record
stands for all those between. That one has their number under `attempts`.
"""

from collections.abc import Iterator
from typing import Any

Record = dict[str, Any]
History = list[Record]

KEPT_AT_EACH_END = 8


def numbered(history: History) -> Iterator[tuple[int, Record]]:
    """Each record with the number of the first attempt that it stands for."""
    number = 1
    for record in history:
        yield number, record
        number += record.get("attempts", 1)


def split(history: History, attempts: int) -> tuple[History, History]:
    """The records of the first `attempts` attempts, and the rest."""
    count = sum(number <= attempts for number, _ in numbered(history))
    return history[:count], history[count:]


def folded(history: History, attempts_before_replay: int) -> History:
    """Only attempts since the latest replay are folded, so the history can always be split there."""
    earlier, own = split(history, attempts_before_replay)
    between = own[KEPT_AT_EACH_END:-KEPT_AT_EACH_END]
    if len(between) < 2:
        return history
    return [*earlier, *own[:KEPT_AT_EACH_END], _as_one(between), *own[-KEPT_AT_EACH_END:]]


def _as_one(records: History) -> Record:
    attempts = sum(record.get("attempts", 1) for record in records)
    one = {
        "at": records[0]["at"],
        "duration_seconds": None,
        "result": "error",
        "status": None,
        "detail": f"This record stands for {attempts} attempts in a row, none of which got through.",
        "attempts": attempts,
    }
    # The addresses of a list that have the mail must not get it again.
    reached = [address for record in records for address in record.get("reached", ())]
    return one | {"reached": reached} if reached else one
