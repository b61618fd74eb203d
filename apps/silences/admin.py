from apps.silences import pages  # noqa: F401
