"""When the database is out of reach, and when a process is out of the database's."""

from typing import Any

from django.db import InterfaceError, InternalError, OperationalError
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created

# An internal error is how PostgreSQL ends an abandoned transaction, and how a standby refuses a write.
OUTAGES = (OperationalError, InterfaceError, InternalError)

ABANDONED_AFTER = "30s"
_SET_UNLESS_CHOSEN = """
    SELECT set_config('idle_in_transaction_session_timeout', %s, false)
    WHERE current_setting('idle_in_transaction_session_timeout') = '0'
"""


def end_abandoned_transactions() -> None:
    """A process that freezes, or whose machine vanishes, would keep its locks and stall all the others."""
    connection_created.connect(_limit_idling)


def _limit_idling(connection: BaseDatabaseWrapper, **_: Any) -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(_SET_UNLESS_CHOSEN, [ABANDONED_AFTER])
