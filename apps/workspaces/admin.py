"""Django imports this module at start, which registers the app's settings pages."""

from apps.workspaces.pages import (  # noqa: F401
    addresses,
    audit_log,
    invitations,
    members,
    profiles,
    source_keys,
    teams,
    workspaces,
)
