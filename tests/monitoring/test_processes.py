"""Real processes: two that serve, and workers that come and go."""

import json
import socket
from http.client import HTTPConnection

import pytest

from tests.support.installation import Installation, ask, eventually
from tests.support.metrics import Scrape
from tests.support.receivers import free_port

pytestmark = pytest.mark.slow


def scrape_by_socket(hub):
    local = HTTPConnection("localhost")
    local.sock = socket.socket(socket.AF_UNIX)
    local.sock.connect(str(hub.home / "notifyhub.sock"))
    return Scrape(ask(local, "GET", "/metrics"))


def test_counts_outlast_the_processes_that_made_them_and_a_worker_that_stops_leaves(receiver):
    env = {"REDIS_URL": f"redis://:hunter2@127.0.0.1:{free_port()}/0", "NOTIFYHUB_LOG_FORMAT": "json"}
    with Installation(env=env, serve_options=["--workers", 2]) as hub:
        hub.api("POST", "channels", {"name": "hook", "kind": "webhook", "url": receiver.url})
        hub.api("PATCH", "matrix", {"cells": [{"type": "other", "channel": "hook", "enabled": True}]})
        eventually(lambda: scrape_by_socket(hub)("workers", state="running"))
        for number in range(10):
            hub.api("POST", "events", [{"name": f"van.{number}"}, {"name": "no name"}])
        receiver.wait_for(10, timeout=60)
        hub.api("POST", "events", {"name": "no name"})
        hub.stop()

        hub.env["REDIS_URL"], hub.serve_options = "", ()
        hub.start()
        headers = {"Authorization": f"Bearer {hub.key}", "Host": "10.0.0.7:8000"}
        eventually(lambda: scrape_by_socket(hub)("workers", state="running"))
        scrape = Scrape(hub.request("GET", "/metrics", headers=headers))
        assert scrape("events_total", status="rejected") == 11
        assert scrape("lines_total", kind="webhook") == scrape("attempts_total", kind="webhook") == 10
        assert scrape("workers") == 1

        greetings = ("Open http", "notifyhub is listening", "With REDIS_URL", "The worker is running")
        logged = [json.loads(line) for line in hub.log.splitlines() if not line.startswith(greetings)]
        assert any("traceback" in entry for entry in logged)
        assert "hunter2" not in hub.log
