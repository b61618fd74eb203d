import json
import logging
import os
import subprocess
import sys

import pytest
from django.urls import resolve

from notifyhub.logs import JsonFormatter, without_path
from tests.support.installation import CHECKOUT


def test_a_failed_request_is_logged_by_its_route_and_not_its_path(rf):
    request = rf.get("/api/workspaces/hunter2/members")
    request.resolver_match = resolve(request.path)
    record = logging.makeLogRecord({"msg": request.path, "request": request, "status_code": 500})
    without_path(record)
    assert "hunter2" not in record.getMessage()
    assert "members" in record.getMessage()


def test_a_record_is_one_line_of_json_with_its_traceback_and_without_its_request(rf):
    try:
        raise ValueError("two\nlines \u2028 \ud800")
    except ValueError:
        fields = {"levelname": "ERROR", "request": rf.get("/invitation/hunter2"), "exc_info": sys.exc_info()}
    record = logging.makeLogRecord(fields | {"msg": "/invitation/hunter2", "created": 1.5})
    record.request.resolver_match = None
    without_path(record)
    [line] = JsonFormatter().format(record).encode().decode().splitlines()
    entry = json.loads(line)
    assert (entry["time"], entry["level"]) == ("1970-01-01T00:00:01.500+00:00", "error")
    assert entry["traceback"].endswith("ValueError: two\nlines \u2028 \ud800")
    assert "hunter2" not in line


def said_as_json(tmp_path, *arguments, **variables):
    env = {
        "PATH": os.environ["PATH"],
        "NOTIFYHUB_HOME": tmp_path,
        "NOTIFYHUB_LOG_FORMAT": "JSON",
        **variables,
    }
    done = subprocess.run([sys.executable, *arguments], env=env, cwd=CHECKOUT, capture_output=True, text=True)
    assert done.returncode == 1
    return [json.loads(line) for line in done.stderr.splitlines()]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "variables", "named"),
    [(["worker"], {}, "REDIS_URL"), (["serve", "--port=0"], {"EMAIL_URL": "hunter2"}, "EMAIL_URL")],
)
def test_a_refusal_to_start_is_json_too(tmp_path, command, variables, named):
    last = said_as_json(tmp_path, "-m", "notifyhub", *command, **variables)[-1]
    assert last["level"] == "error"
    assert named in last["message"]
    assert "hunter2" not in last["message"]


@pytest.mark.slow
def test_what_python_would_print_by_itself_is_json_too(tmp_path):
    script = """
import threading, warnings
from notifyhub import logs
logs.take_over_standard_error()
warnings.warn("Mind this.")
thread = threading.Thread(target=lambda: {}["in a thread"])
thread.start(), thread.join()
type("Brittle", (), {"__del__": lambda self: [].pop()})()
1 / 0
"""
    warning, *errors = said_as_json(tmp_path, "-c", script)
    assert "Mind this." in warning["message"]
    kinds = [error["traceback"].splitlines()[-1].split(":")[0] for error in errors]
    assert kinds == ["KeyError", "IndexError", "ZeroDivisionError"]
