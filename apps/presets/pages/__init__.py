"""The operators' settings pages for presets, bridges and cursors."""
