from apps.catalog.pages import channels, entries, matrix  # noqa: F401
