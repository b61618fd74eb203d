"""Django imports this module at start, which registers the app's settings pages."""

from apps.schedules.pages import schedules  # noqa: F401
