from apps.intake.polling import pages  # noqa: F401
