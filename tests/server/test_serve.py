"""One real server, and the commands that run beside it."""

import json
import socket
import sqlite3
from contextlib import closing
from http.client import HTTPConnection

import pytest

from tests.support.installation import ask


@pytest.fixture(scope="module")
def hub(shared_installation):
    return shared_installation


def test_it_is_alive_and_ready_under_any_host_name(hub):
    for path in ("/healthz", "/readyz"):
        assert hub.request("GET", path, headers={"Host": "pod-7"}).json()["status"] == "ok"


def test_an_unknown_host_name_is_told_which_variable_to_set(hub):
    answer = hub.request("GET", "/api/me", headers={"Host": "hub.example.com"})
    assert answer.status_code == 400
    assert "NOTIFYHUB_URL" in answer.json()["errors"][0]["detail"]


def test_a_host_name_with_an_underscore_is_told_that_this_is_the_cause(hub):
    answer = hub.request("GET", "/api/me", headers={"Host": "notifyhub_web_1:8000"})
    assert (answer.status_code, "underscore" in answer.json()["errors"][0]["detail"]) == (400, True)


@pytest.mark.slow
def test_it_is_not_ready_while_sqlite_is_locked(hub):
    if hub.database:
        pytest.skip("PostgreSQL has no lock on the whole database.")
    with closing(sqlite3.connect(hub.home / "notifyhub.sqlite3", timeout=60)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert hub.request("GET", "/readyz").status_code == 503
    assert hub.request("GET", "/readyz").status_code == 200


def test_headers_past_the_limit_get_431_without_a_key(hub):
    assert hub.request("GET", "/api/me", headers={"Cookie": "a" * 2**24}).status_code == 431


def test_static_files_need_no_collecting(hub):
    assert (
        hub.request("GET", "/static/drf_spectacular_sidecar/swagger-ui-dist/swagger-ui.css").status_code
        == 200
    )


def test_a_chunked_body_is_read_whole(hub):
    headers = {"Authorization": f"Bearer {hub.key}", "Content-Type": "application/json"}
    answer = hub.request("POST", "/api/workspaces/acme/events", iter([b'{"name":', b'"a.b"}']), headers)
    assert answer.json()["accepted"] == 1


def test_a_body_past_the_limit_gets_its_413(hub):
    assert hub.request("POST", "/api/workspaces/acme/events", b" " * 11 * 2**20).status_code == 413


def test_only_the_socket_needs_no_key(hub):
    local = HTTPConnection("any-name")
    local.sock = socket.socket(socket.AF_UNIX)
    local.sock.connect(str(hub.home / "notifyhub.sock"))
    assert ask(local, "GET", "/api/me").json()["username"] == hub.email
    assert hub.request("GET", "/api/me", headers={"notifyhub.socket": "True"}).status_code == 401


@pytest.mark.slow
def test_a_key_from_the_command_line_acts_as_its_person(hub):
    key = json.loads(hub.run("key", "create", "--user", hub.email.upper(), "-o", "json").stdout)["key"]
    me = hub.request("GET", "/api/me", headers={"Authorization": f"Bearer {key}"})
    assert me.json()["username"] == hub.email


def test_requests_go_on_after_the_database_drops_its_connections(hub):
    if not hub.database:
        pytest.skip("SQLite has no connections to drop.")
    hub.api("GET", "/api/me")
    hub.on_database_server(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", hub.database
    )
    assert {hub.api("GET", "/api/me").status_code for _ in range(10)} == {200}
