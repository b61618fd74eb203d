"""Where two transactions cannot lock in one order, PostgreSQL ends one of them, which starts over."""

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
