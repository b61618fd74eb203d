"""Django imports this module at start, which registers the app's settings pages."""

from apps.routing.pages import automations, routes, sources  # noqa: F401
