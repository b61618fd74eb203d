"""Changing items so that the pages which show them hear of it."""

from collections.abc import Iterable
from typing import Any

from django.db.models import QuerySet

from apps.base import sql
from apps.inbox.live.nudges import nudge
from apps.inbox.models import Item


def update(items: QuerySet[Item], **values: Any) -> None:
    """`items.update`, and a nudge."""
    _tell(sql.update_returning(items, values, "recipient_id", "workspace_id"))


def announce(items: Iterable[Item]) -> None:
    _tell((item.recipient_id, item.workspace_id) for item in items)


def _tell(owners: Iterable[tuple[int | None, int]]) -> None:
    if distinct := set(owners):
        nudge(
            people={person for person, _ in distinct if person is not None},
            workspaces={workspace for person, workspace in distinct if person is None},
        )
