"""Reading a large table in the order of its primary key, with no transaction or cursor left open."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

from django.db import connection, transaction
from django.db.models import Model, Q, QuerySet

from apps.base import sql

Row = TypeVar("Row", bound=Model)

BATCH = 500


class Selection(NamedTuple):
    condition: Q
    # The rows are probably few, and an index that is in another order finds them.
    few: bool = False


def newest_first(rows: QuerySet[Row], selection: Selection) -> Iterator[list[Row]]:
    """The selected rows in batches. Each goes on below the last one's key, so a new row shifts nothing."""
    below, few = Q(), selection.few
    while True:
        with along_an_index(unless=few):
            # Of two upper bounds on one column, SQLite seeks to the one that is written first.
            batch = list(rows.filter(below).filter(selection.condition).order_by("-pk")[:BATCH])
        yield batch
        if len(batch) < BATCH:
            return
        below, few = Q(pk__lt=batch[-1].pk), False


@contextmanager
def along_an_index(*, unless: bool = False) -> Iterator[None]:
    """Where PostgreSQL expects few rows to match, it would read and sort them all to find the first ones."""
    if unless or connection.vendor != "postgresql":
        yield
        return
    with transaction.atomic():
        sql.run("SET LOCAL enable_sort = off")
        yield
