"""How any app announces something: a row in its own transaction, which `dispatch` then publishes."""

from typing import Any

from apps.base.wake import Work, wake
from apps.workspaces.models import Notice


def announce(workspace_id: int, name: str, **fields: Any) -> None:
    """Raise the catalog entry `name`, with an event's fields, if the caller's transaction commits."""
    Notice.objects.create(workspace_id=workspace_id, name=name, fields=fields)
    wake(Work.NOTICES)
