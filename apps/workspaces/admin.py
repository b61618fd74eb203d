from apps.workspaces.pages import teams  # noqa: F401
