"""Snapshots, which let "Clear all" mark as read exactly the items that a list held when it was loaded.

Each time an item becomes unread, it gets a *stamp*: a number that identifies the current transaction. A
*horizon* says which stamps had been committed at one moment. A *snapshot* is a signed token that holds a
list's workspaces and the horizon at which it was read, so loading a list stores nothing. An item that arrives
or repeats later has a stamp beyond the horizon, and stays unread.

SQLite has one writer at a time, so stamps from a counter commit in order. On PostgreSQL, transactions commit
in any order. There the stamp is the transaction's id, and a horizon also lists the transactions that were
still running.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

from django.core import signing
from django.db import connection, transaction
from django.db.models import Max, Q
from django.db.models.functions import Greatest

from apps.base import sql
from apps.base.errors import Conflict
from apps.inbox.models import Clock, Item

_NEXT_STAMP = {
    "postgresql": "SELECT pg_current_xact_id()::text::bigint",
    "sqlite": (
        "INSERT INTO inbox_clock (id, stamp, cluster) VALUES (1, 1, 0)"
        " ON CONFLICT (id) DO UPDATE SET stamp = stamp + 1 RETURNING stamp"
    ),
}
# A cloned cluster has the same identifier as its original. To tell the two apart, the identifier is combined
# (`#` is XOR) with the random number that `restamp_after_restore` drew last.
_POSTGRESQL_HORIZON = """
    SELECT (SELECT max(cluster # stamp) FROM inbox_clock), pg_snapshot_xmax(seen)::text::bigint,
        ARRAY(SELECT pg_snapshot_xip(seen)::text::bigint), pg_current_xact_id_if_assigned()::text::bigint
    FROM pg_current_snapshot() AS seen
"""
# `transaction.atomic` is no use for a consistent read. On SQLite it takes the write lock, and on PostgreSQL
# each of its statements sees the commits made since the one before.
_BEGIN_READING = {"postgresql": "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", "sqlite": "BEGIN DEFERRED"}

LIFETIME = timedelta(hours=24)


class Horizon(NamedTuple):
    """What had been committed at one moment: each stamp below `end`, except those still `running`."""

    cluster: int
    end: int
    running: list[int]

    def covers(self, field: str) -> Q:
        """Match rows whose stamp in `field` had been committed, like `pg_visible_in_snapshot`."""
        return Q((f"{field}__lt", self.end)) & ~Q((f"{field}__in", self.running))

    def is_comparable_with(self, later: "Horizon") -> bool:
        """False if the database was restored between the two horizons."""
        return self.cluster == later.cluster and self.end <= later.end


@dataclass(frozen=True, slots=True)
class Snapshot:
    workspaces: list[int]
    horizon: Horizon

    def token(self, list_name: str) -> str:
        return signing.dumps([self.workspaces, self.horizon], salt=_salt(list_name), compress=True)

    @classmethod
    def read(cls, token: str, list_name: str) -> "Snapshot":
        """Raises `Conflict` if the token has expired, is for another list, or predates a restore."""
        try:
            workspaces, horizon = signing.loads(token, salt=_salt(list_name), max_age=LIFETIME)
        except signing.SignatureExpired:
            raise _stale("This list was loaded over 24 hours ago.") from None
        except (signing.BadSignature, UnicodeError):
            raise _stale("This snapshot is unknown, or belongs to another person, profile or list.") from None
        snapshot = cls(workspaces, Horizon(*horizon))
        if not snapshot.horizon.is_comparable_with(current_horizon()):
            raise _stale("This list was loaded before the database was restored.")
        return snapshot


def take_stamp() -> int:
    """A stamp for the items whose read state the current transaction changes."""
    return int(sql.run_planned(_NEXT_STAMP[connection.vendor])[0][0])


def current_horizon() -> Horizon:
    if connection.vendor == "sqlite":
        return Horizon(0, (Clock.objects.values_list("stamp", flat=True).first() or 0) + 1, [])
    cluster, end, running, own = _query_row(_POSTGRESQL_HORIZON)
    if own and own >= end:
        # A transaction sees its own writes, but PostgreSQL's snapshot may end before its id. The horizon is
        # extended to that id, and the ids in between count as still running.
        return Horizon(cluster, own + 1, [*running, *range(end, own)])
    return Horizon(cluster, end, running)


@contextmanager
def consistent_read() -> Iterator[Horizon]:
    """Make every query in the block see the database as it was at the horizon, without blocking writers."""
    if connection.in_atomic_block:
        yield current_horizon()
        return
    with connection.cursor() as cursor:
        cursor.execute(_BEGIN_READING[connection.vendor])
        try:
            yield current_horizon()
        finally:
            cursor.execute("ROLLBACK")


def restamp_after_restore(**_: Any) -> None:
    """Reset all stamps to 0 if they come from another PostgreSQL cluster.

    That cluster's transaction ids mean nothing in this one. Every horizon covers the stamp 0.
    """
    if connection.vendor != "postgresql" or not _has_cluster_column():
        return
    (cluster,) = _query_row("SELECT system_identifier FROM pg_control_system()")
    with transaction.atomic():
        clock = Clock.objects.select_for_update().get_or_create(pk=1, defaults={"stamp": 0})[0]
        if clock.cluster != cluster or _stamps_are_ahead():
            Item.objects.exclude(stamp=0, cleared_stamp=0).update(stamp=0, cleared_stamp=0)
            Clock.objects.update(cluster=cluster, stamp=secrets.randbits(62))


def _stamps_are_ahead() -> bool:
    """Whether some stamp is a transaction id that this cluster has not reached yet.

    This detects a restore that the cluster's identifier does not: clusters made from one image or disk
    snapshot share an identifier, but each counts its own transactions.
    """
    # The stamps are read before the horizon. In the other order, a stamp that another process commits in
    # between would seem to be ahead.
    newest = Item.objects.aggregate(stamp=Max(Greatest("stamp", "cleared_stamp"), default=0))["stamp"]
    return bool(newest >= current_horizon().end)


def _has_cluster_column() -> bool:
    """False if `migrate` was told to stop before the migration that adds the column."""
    column = "attrelid = to_regclass('inbox_clock') AND attname = 'cluster'"
    return bool(_query_row(f"SELECT EXISTS (SELECT FROM pg_attribute WHERE {column})")[0])


def _query_row(statement: str) -> tuple[Any, ...]:
    return tuple(sql.run(statement)[0])


def _salt(list_name: str) -> str:
    return f"inbox.snapshot:{list_name}"


def _stale(cause: str) -> Conflict:
    return Conflict(f"{cause} Load the list again.", attr="snapshot")
