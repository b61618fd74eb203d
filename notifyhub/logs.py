"""Logging to standard error."""

import logging
from typing import Any


def without_path(record: logging.LogRecord) -> bool:
    """Name a request by its route, since the path of an invitation or an unsubscribe link is a secret."""
    if request := getattr(record, "request", None):
        route = f"/{request.resolver_match.route}" if request.resolver_match else "an unknown path"
        record.msg = "%s %s answered %s"
        record.args = (request.method, route, getattr(record, "status_code", "with an error"))
    return True


def configuration(level: str) -> dict[str, Any]:
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"line": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
        "handlers": {
            "stderr": {"class": "logging.StreamHandler", "formatter": "line", "filters": [without_path]}
        },
        # Libraries stay at WARNING whatever the level: below it they write out URLs and headers.
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {
            "apps": {"level": level},
            "notifyhub": {"level": level},
            "django": {"handlers": [], "level": "WARNING"},
            "django.request": {"level": "WARNING" if level == "DEBUG" else "ERROR"},
        },
    }
