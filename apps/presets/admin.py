from apps.presets.pages import bridges, cursors, presets  # noqa: F401
