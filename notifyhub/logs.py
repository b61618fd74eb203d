"""Logging to standard error."""

import json
import logging
import logging.config
import os
import sys
import threading
from datetime import UTC, datetime
from typing import Any

logger = logging.getLogger("notifyhub")


class JsonFormatter(logging.Formatter):
    """It writes only these fields. A record's extras hold the request, whose path may be a secret."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.process,
            "message": record.getMessage(),
        }
        if record.exc_info and record.exc_info[0]:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def without_path(record: logging.LogRecord) -> bool:
    """Name a request by its route, since the path of an invitation or an unsubscribe link is a secret."""
    if request := getattr(record, "request", None):
        route = f"/{request.resolver_match.route}" if request.resolver_match else "an unknown path"
        record.msg = "%s %s answered %s"
        record.args = (request.method, route, getattr(record, "status_code", "with an error"))
    return True


def configuration(level: str, form: str) -> dict[str, Any]:
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {
            "text": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
            "json": {"()": JsonFormatter},
        },
        "handlers": {
            "stderr": {"class": "logging.StreamHandler", "formatter": form, "filters": [without_path]}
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


def take_over_standard_error() -> None:
    """If logs are JSON, make Python's warnings and tracebacks JSON too. This needs no Django settings."""
    if os.environ.get("NOTIFYHUB_LOG_FORMAT", "").strip().lower() != "json":
        return
    logging.config.dictConfig(configuration("INFO", "json"))
    logging.captureWarnings(True)
    sys.excepthook = _log_uncaught
    threading.excepthook = sys.unraisablehook = _log_stray


def say(level: int, message: str) -> None:
    """Print a message for whoever started the command, or log it if logs are JSON."""
    if sys.excepthook is _log_uncaught:
        logger.log(level, message)
    else:
        print(message, file=sys.stderr)


def _log_uncaught(*error: Any) -> None:
    logger.critical("An error ended the process.", exc_info=error)


def _log_stray(stray: Any) -> None:
    if stray.exc_type is not SystemExit:
        logger.error(
            "An error went unhandled.", exc_info=(stray.exc_type, stray.exc_value, stray.exc_traceback)
        )
