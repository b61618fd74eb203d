"""The order in which rows are locked, and what happens where it cannot be kept.

A transaction takes what it needs of these, from the top down, and rows of one kind by their key:

1. The workspace. Every change of settings starts here, because its audit entry writes this row in the end.
   An account spans workspaces, so a change to one locks its person just before.
2. The marks that let one transaction in at a time: a later pass's batch, merge windows and cooldowns.
3. The setting that is changed or relied on, such as a rule or a channel.
4. Events.
5. Ledger lines, and then lanes. Whoever holds a lane skips the lines that others have locked.
6. Escalations.
7. The marks of the hourly cap.
8. Inbox items.

Three things break that order:

- A resolve locks the events and lines that it closes before it knows which rules its batch relies on.
- The courier holds lines when an answer makes it turn a channel or a route off.
- A statement that changes many rows, as suppressing a channel does, takes them in no fixed order.

PostgreSQL then ends one of the two transactions, which starts over. SQLite has one writer at a time.
"""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from django.db import DatabaseError

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")

_DEADLOCK = "40P01"
_RETRIES = 2


def is_deadlock(error: DatabaseError) -> bool:
    return getattr(error.__cause__, "sqlstate", None) == _DEADLOCK


def retry_on_deadlock(work: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
    """`work` must be atomic, so that giving way frees its locks and the other side can finish."""

    @wraps(work)
    def persistent(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Answer:
        for _ in range(_RETRIES):
            try:
                return work(*args, **kwargs)
            except DatabaseError as error:
                if not is_deadlock(error):
                    raise
        return work(*args, **kwargs)

    return persistent
