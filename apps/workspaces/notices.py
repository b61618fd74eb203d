"""How any app announces something: a row in its own transaction, which `dispatch` then publishes."""

from typing import Any

from apps.base.wake import Work, wake
from apps.workspaces.access import workspaces_of
from apps.workspaces.models import Notice, Person


def announce(workspace_id: int, name: str, **fields: Any) -> None:
    """Raise the catalog entry `name`, with an event's fields, if the caller's transaction commits."""
    Notice.objects.create(workspace_id=workspace_id, name=name, fields=fields)
    wake(Work.NOTICES)


def announce_for_account(person: Person, name: str, **fields: Any) -> None:
    """Raise `name` in each of the account's workspaces."""
    for workspace in workspaces_of(person):
        announce(workspace.pk, name, subject=about(person), **fields)


def about(person: Person) -> str:
    """The subject that keeps one person's notices from merging with another's."""
    return f"person/{person.username}"
