"""Settings → Routes: the whole list in one form, with one route open at a time."""
