"""Django imports this module at start, which registers the app's settings page."""

from apps.reports import pages  # noqa: F401
