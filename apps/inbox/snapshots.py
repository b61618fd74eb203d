"""A snapshot says what a list held without storing it: whose list, of which workspaces, at which horizon."""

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
# A clone has its original's identifier, so the number that was drawn at the last restamping is mixed in.
_POSTGRESQL_HORIZON = """
    SELECT (SELECT max(cluster # stamp) FROM inbox_clock), pg_snapshot_xmax(seen)::text::bigint,
        ARRAY(SELECT pg_snapshot_xip(seen)::text::bigint), pg_current_xact_id_if_assigned()::text::bigint
    FROM pg_current_snapshot() AS seen
"""
# `atomic` would take SQLite's write lock, and on PostgreSQL would see new commits at each statement.
_BEGIN_READING = {"postgresql": "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", "sqlite": "BEGIN DEFERRED"}

LIFETIME = timedelta(hours=24)


class Horizon(NamedTuple):
    """What had been committed at one moment: each stamp below `end`, except those still `running`."""

    cluster: int
    end: int
    running: list[int]

    def covers(self, field: str) -> Q:
        """The test that `pg_visible_in_snapshot` makes, in a form that both databases can run."""
        return Q((f"{field}__lt", self.end)) & ~Q((f"{field}__in", self.running))

    def leads_to(self, later: "Horizon") -> bool:
        """False if a restore lies between the two, so that their stamps cannot be compared."""
        return self.cluster == later.cluster and self.end <= later.end


@dataclass(frozen=True, slots=True)
class Snapshot:
    workspaces: list[int]
    horizon: Horizon

    def token(self, list_name: str) -> str:
        return signing.dumps([self.workspaces, self.horizon], salt=_salt(list_name), compress=True)

    @classmethod
    def read(cls, token: str, list_name: str) -> "Snapshot":
        try:
            workspaces, horizon = signing.loads(token, salt=_salt(list_name), max_age=LIFETIME)
        except signing.SignatureExpired:
            raise _stale("This list was loaded over 24 hours ago.") from None
        except (signing.BadSignature, UnicodeError):
            raise _stale("This snapshot is unknown, or belongs to another person, profile or list.") from None
        snapshot = cls(workspaces, Horizon(*horizon))
        if not snapshot.horizon.leads_to(current_horizon()):
            raise _stale("This list was loaded before the database was restored.")
        return snapshot


def take_stamp() -> int:
    """A stamp for the items whose read state the current transaction changes."""
    return int(sql.run_planned(_NEXT_STAMP[connection.vendor])[0][0])


def current_horizon() -> Horizon:
    if connection.vendor == "sqlite":
        return Horizon(0, (Clock.objects.values_list("stamp", flat=True).first() or 0) + 1, [])
    cluster, end, running, own = _row(_POSTGRESQL_HORIZON)
    if own and own >= end:
        # A transaction sees its own writes, which PostgreSQL's snapshot leaves unsaid.
        return Horizon(cluster, own + 1, [*running, *range(end, own)])
    return Horizon(cluster, end, running)


@contextmanager
def one_moment() -> Iterator[Horizon]:
    """Every query inside sees the database as it was at the horizon, and holds up no writer."""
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
    """Another PostgreSQL cluster's transaction ids mean nothing here, so they all become "long ago"."""
    if connection.vendor != "postgresql" or not _has_clusters():
        return
    (cluster,) = _row("SELECT system_identifier FROM pg_control_system()")
    with transaction.atomic():
        clock = Clock.objects.select_for_update().get_or_create(pk=1, defaults={"stamp": 0})[0]
        if clock.cluster != cluster or _stamps_are_ahead():
            Item.objects.exclude(stamp=0, cleared_stamp=0).update(stamp=0, cleared_stamp=0)
            Clock.objects.update(cluster=cluster, stamp=secrets.randbits(62))


def _stamps_are_ahead() -> bool:
    """Clusters made from one image or disk snapshot share an identifier, but each counts on by itself."""
    # This is read before the horizon, so that a stamp which another process commits meanwhile is behind it.
    newest = Item.objects.aggregate(stamp=Max(Greatest("stamp", "cleared_stamp"), default=0))["stamp"]
    return bool(newest >= current_horizon().end)


def _has_clusters() -> bool:
    """Migrations may have stopped short of the column."""
    column = "attrelid = to_regclass('inbox_clock') AND attname = 'cluster'"
    return bool(_row(f"SELECT EXISTS (SELECT FROM pg_attribute WHERE {column})")[0])


def _row(statement: str) -> tuple[Any, ...]:
    return tuple(sql.run(statement)[0])


def _salt(list_name: str) -> str:
    return f"inbox.snapshot:{list_name}"


def _stale(cause: str) -> Conflict:
    return Conflict(f"{cause} Load the list again.", attr="snapshot")
