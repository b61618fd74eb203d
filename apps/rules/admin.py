"""Django imports this module at start, which registers the app's settings pages."""

from apps.rules.pages import rules  # noqa: F401
