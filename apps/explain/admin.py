"""Django imports this module at start, which registers the app's settings pages."""

from apps.explain.pages import events, explain  # noqa: F401
