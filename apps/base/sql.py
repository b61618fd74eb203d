"""Statements written by hand, for the few places where compiling a queryset costs more than running it."""

from typing import Any

from django.db import connection
from django.db.models import QuerySet
from django.db.models.sql import UpdateQuery


def run(statement: str, *parameters: Any) -> list[Any]:
    with connection.cursor() as cursor:
        return _rows(cursor, statement, parameters)


def run_planned(statement: str, *parameters: Any) -> list[Any]:
    """PostgreSQL plans it once for each connection, and takes the parameters unquoted.

    A plan made while a table was small outlives its growth, so this is not for searching one that grows.
    """
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            # Django's own cursor binds on the client, and so never prepares.
            cursor.cursor = connection.Database.Cursor(connection.connection)  # type: ignore[attr-defined]
        return _rows(cursor, statement, parameters)


def update_returning(rows: QuerySet[Any], values: dict[str, Any], *columns: str) -> list[Any]:
    """As `rows.update(**values)`, and gives `columns` of each changed row from the same statement."""
    query: Any = rows.query.chain(UpdateQuery)
    query.add_update_values(values)
    statement, parameters = query.get_compiler(connection=connection).as_sql()
    return run(f"{statement} RETURNING {', '.join(columns)}", *parameters)


def marks(count: int) -> str:
    """The placeholders for a list of values."""
    return ", ".join(["%s"] * count)


def _rows(cursor: Any, statement: str, parameters: tuple[Any, ...]) -> list[Any]:
    cursor.execute(statement, parameters)
    # `description` would build an object for each column.
    has_rows = connection.vendor != "postgresql" or cursor.pgresult.nfields
    return list(cursor.fetchall()) if has_rows else []
