"""Telling every process that a workspace's settings have changed.

Each process keeps a copy of what the pipeline needs to know of a workspace (`apps.dispatch.setup`), and loads
it again when it finds another `Workspace.settings_version`. So a service that writes a table from which that
copy is loaded calls one of these functions, in the same transaction.

Call it after the last write. Called earlier, a copy that is loaded in between would have the new version and
the old settings, and would be kept. `tests/support/settings_guard.py` fails any test in which a service
forgets the call or makes it too early.
"""

import uuid

from apps.workspaces.models import Person, Workspace


def settings_changed(workspace: Workspace) -> None:
    # Global's settings, such as the profiles and the presets, apply in every workspace.
    affected = Workspace.objects.all() if workspace.is_global else Workspace.objects.filter(pk=workspace.pk)
    affected.update(settings_version=uuid.uuid4())


def account_changed(person: Person) -> None:
    """Call this after changing a person's name, address, time zone, devices or contacts.

    Each of their workspaces has a copy of those. That includes a workspace in which they are inactive, since
    its rules must not take their address for an outsider's.
    """
    # One at a time, so that the rows are locked in the order of their keys.
    for pk in person.memberships.order_by("workspace_id").values_list("workspace_id", flat=True):
        Workspace.objects.filter(pk=pk).update(settings_version=uuid.uuid4())
