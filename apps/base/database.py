"""The database as a whole: its outages, abandoned transactions, pending migrations and name."""

import hashlib
from typing import Any

from django.conf import settings
from django.db import InterfaceError, InternalError, OperationalError, connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.db.migrations.executor import MigrationExecutor

# The errors that mean the database is out of reach for now. Django raises `InternalError` when PostgreSQL has
# ended an abandoned transaction, and when a standby refuses a write.
OUTAGES = (OperationalError, InterfaceError, InternalError)

ABANDONED_AFTER = "30s"
_SET_UNLESS_CHOSEN = """
    SELECT set_config('idle_in_transaction_session_timeout', %s, false)
    WHERE current_setting('idle_in_transaction_session_timeout') = '0'
"""


def end_abandoned_transactions() -> None:
    """Have PostgreSQL end a transaction that idles too long, unless the operator has set a limit already.

    A process that freezes, or whose machine vanishes, would otherwise keep its locks and stall the others.
    """
    connection_created.connect(_limit_idling)


def _limit_idling(connection: BaseDatabaseWrapper, **_: Any) -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(_SET_UNLESS_CHOSEN, [ABANDONED_AFTER])


def tables_are_current(plan: object) -> bool:
    """Whether a `post_migrate` handler may use today's models.

    Django also sends that signal when only some migrations were applied, and without a `plan` after a flush.
    """
    if plan is None:
        return True
    executor = MigrationExecutor(connection)
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())


def name_on_redis() -> str:
    """A name for each database, so that installations on one Redis do not take each other's messages."""
    database = settings.DATABASES["default"]
    identity = repr([str(database.get(part) or "") for part in ("HOST", "PORT", "NAME")])
    return f"notifyhub.{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
