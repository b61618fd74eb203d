from apps.explain.pages import events, views  # noqa: F401
