from apps.intake import pages  # noqa: F401
