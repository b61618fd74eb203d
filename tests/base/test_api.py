import pytest
from django.core.management import call_command
from django.test import Client

from tests.support.people import API


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/api/no", 404),
        ("/api/me?a=%00", 400),
        (f"{API}/keys?limit=0", 400),
        (f"{API}/keys?cursor=cD14", 400),
    ],
)
def test_a_bad_url_is_refused_in_the_standard_shape(as_admin, path, status):
    answer = as_admin.get(path)
    assert (answer.status_code, set(answer.json()["errors"][0])) == (status, {"code", "detail", "attr"})


@pytest.mark.parametrize("body", ["{", "[]", "null", "[" * 5000, '{"name": "\\ud800"}'], ids=range(5))
def test_a_bad_body_is_a_400(as_admin, body):
    assert as_admin.post(f"{API}/keys", body, content_type="application/json").status_code == 400


@pytest.mark.parametrize(
    ("body", "attr"),
    [
        ('{"username": "\\ud800"}', "username"),
        ('{"teams": ["ops", "a\\u0000"]}', "teams.1"),
        ('{"\\udc00": 1}', "\ufffd"),
        ('{"active": 1e999}', "active"),
        ('{"active": NaN}', "active"),
        ('{"username": 18446744073709551616}', "username"),
        pytest.param('{"role": ' + "9" * 5000 + "}", "role", id="endless number"),
    ],
)
def test_a_value_that_cannot_be_stored_is_refused_by_its_field(as_admin, body, attr):
    answer = as_admin.post(f"{API}/members", body, content_type="application/json")
    assert (answer.status_code, [error["attr"] for error in answer.json()["errors"]]) == (400, [attr])


@pytest.mark.parametrize(("levels", "code"), [(32, "invalid"), (33, "too_deep")])
def test_a_body_may_be_nested_32_levels(as_admin, levels, code):
    answer = as_admin.post(f"{API}/keys", "[" * levels + "]" * levels, content_type="application/json")
    assert answer.json()["errors"][0]["code"] == code


@pytest.mark.parametrize(
    ("method", "path", "body", "attr"),
    [
        ("patch", "matrix", {"cells": [{"type": "sync", "channel": "push"}] * 50}, "cells.0.enabled"),
        ("patch", "preferences", {"types": [{}] * 50}, "types.0.type"),
        ("post", "members", {"username": "noor", "role": "member", "teams": [[]] * 50}, "teams.0"),
        ("post", "channels", {"name": "a", "kind": "slack", "headers": {"A": [], "B": []}}, "headers.A"),
    ],
)
def test_a_list_of_faults_is_read_no_further_than_the_first(as_admin, method, path, body, attr):
    answer = getattr(as_admin, method)(f"{API}/{path}", body)
    assert (answer.status_code, [error["attr"] for error in answer.json()["errors"]]) == (400, [attr])


def test_a_body_may_start_with_a_byte_order_mark(as_admin):
    answer = as_admin.post(f"{API}/keys", '\ufeff{"name": "ci"}', content_type="application/json")
    assert answer.status_code == 201


def test_posting_to_the_readiness_probe_is_a_wrong_method_and_no_forgery():
    assert Client(enforce_csrf_checks=True).post("/readyz").status_code == 405


def test_the_schema_is_open_and_has_no_warnings(client, db, tmp_path):
    call_command("spectacular", "--fail-on-warn", "--validate", "--file", tmp_path / "schema.yaml")
    assert client.get("/api/docs").status_code == 200


def test_the_schema_also_has_the_routes_beside_the_api(client):
    paths = client.get("/api/schema?format=json").json()["paths"]
    assert {"/healthz", "/readyz", "/metrics", "/live", "/mcp"} <= paths.keys()
