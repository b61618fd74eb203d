"""Django imports this module at start, which registers the app's settings pages."""

from apps.presets.pages import bridges, cursors, presets  # noqa: F401
