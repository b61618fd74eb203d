"""An item is stamped each time it becomes unread, so that a list can tell later what it could have shown.

SQLite has one writer at a time, so a counter commits in order. On PostgreSQL no counter does: there the
stamp is the transaction's id, which a snapshot can be asked about.
"""

from django.db import connection

_NEXT_STAMP = {
    "postgresql": "SELECT pg_current_xact_id()::text::bigint",
    "sqlite": (
        "INSERT INTO inbox_clock (id, stamp) VALUES (1, 1)"
        " ON CONFLICT (id) DO UPDATE SET stamp = stamp + 1 RETURNING stamp"
    ),
}


def take() -> int:
    """A stamp for the items that the current transaction makes unread."""
    with connection.cursor() as cursor:
        cursor.execute(_NEXT_STAMP[connection.vendor])
        return int(cursor.fetchone()[0])
