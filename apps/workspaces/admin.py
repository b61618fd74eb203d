from apps.workspaces.pages import (  # noqa: F401
    audit_log,
    invitations,
    members,
    profiles,
    source_keys,
    teams,
    workspaces,
)
