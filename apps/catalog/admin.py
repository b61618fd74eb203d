"""Django imports this module at start, which registers the app's settings pages."""

from apps.catalog.pages import channels, entries, matrix  # noqa: F401
