"""Changing items so that the pages which show them hear of it."""

from collections.abc import Iterable
from typing import Any

from django.db import connection
from django.db.models import QuerySet
from django.db.models.sql import UpdateQuery

from apps.inbox.live.nudges import nudge
from apps.inbox.models import Item


def update(items: QuerySet[Item], **values: Any) -> None:
    """`items.update`, and a nudge. The same statement says whose items they were."""
    query = items.query.chain(UpdateQuery)
    query.add_update_values(values)  # type: ignore[attr-defined]
    statement, parameters = query.get_compiler(connection=connection).as_sql()
    with connection.cursor() as cursor:
        cursor.execute(f"{statement} RETURNING recipient_id, workspace_id", parameters)
        _tell(cursor.fetchall())


def announce(items: Iterable[Item]) -> None:
    _tell((item.recipient_id, item.workspace_id) for item in items)


def _tell(owners: Iterable[tuple[int | None, int]]) -> None:
    if distinct := set(owners):
        nudge(
            people={person for person, _ in distinct if person is not None},
            workspaces={workspace for person, workspace in distinct if person is None},
        )
