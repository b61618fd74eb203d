"""Every operation of the OpenAPI description answers as it says, whatever it is sent. `make fuzz` runs this.

Each request is rolled back, so none takes away the key, the rights or the objects of the next.
"""

import os
import random
import socket
from urllib.parse import quote

import pytest
import schemathesis
from django.core.handlers.wsgi import WSGIHandler
from django.db import connection, transaction
from hypothesis import Phase, given, seed, settings
from hypothesis.strategies import one_of
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.api_schema.sealing import seal
from tests.api_schema.spoiling import AWKWARD, spoilt
from tests.api_schema.world import EVENT, JSON

EXAMPLES = int(os.environ.get("EXAMPLES") or 5)
SEED = int(os.environ.get("SEED") or 1)
BESIDE_DJANGO = ["/healthz", "/live", "/mcp"]
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]

schema = schemathesis.openapi.from_wsgi("/api/schema?format=json", WSGIHandler())
schema.config.generation.update(with_security_parameters=False)
OPERATIONS = [found.ok() for found in schema.exclude(path=BESIDE_DJANGO).get_all_operations()]
WITH_INPUT = [one for one in OPERATIONS if one.body or one.query or one.path_parameters]

pytestmark = [pytest.mark.django_db, pytest.mark.timeout(180 + 5 * EXAMPLES)]


def each_of(operations):
    return pytest.mark.parametrize("operation", operations, ids=lambda one: one.label)


@pytest.fixture
def ask(world, statuses):
    def call(case):
        response = case.call(headers={"Authorization": f"Bearer {world.key}"})
        statuses[response.status_code] += 1
        case.validate_response(response, checks=CHECKS)
        assert response.status_code != 503, response.text
        return response

    def ask(case):
        _keep_at_home(case, world)
        with transaction.atomic():
            response = call(case)
            if response.status_code < 300 and case.method != "GET":
                for later in _uses_of_what_was_stored(case, world):
                    call(later)
                connection.check_constraints()
            transaction.set_rollback(True)
        return response

    return ask


def _keep_at_home(case, world):
    """Saving a connector dials it. Test, poll and refresh only ever meet the world's own URLs."""
    if "/connectors" in case.path and isinstance(case.body, dict) and ":" in str(case.body.get("url")):
        case.body = {**case.body, "url": world.connector_url}


def _uses_of_what_was_stored(case, world):
    """A value that should have been refused often fails only when it is shown, or meets an event."""
    collection = case.path.rpartition("/{")[0] if case.path.endswith("}") else case.path
    if listing := next((one for one in OPERATIONS if one.label == f"GET {collection}"), None):
        yield listing.Case(path_parameters=world.path_parameters(collection))
    publishing = schema["/api/workspaces/{slug}/events"]["POST"]
    yield publishing.Case(path_parameters={"slug": "acme"}, media_type=JSON, body=EVENT)


def _right_requests(operation, world):
    path = {"path_parameters": world.path_parameters(operation.path)}
    if not operation.body:
        return [path]
    return [{**path, "media_type": kind, "body": body} for kind, body in world.bodies(operation.path)]


def _spoilt_requests(operation, right):
    """Each has one awkward value in the query, the path or the body."""
    path = right["path_parameters"]
    for text in (str(value) for value in AWKWARD if not isinstance(value, list | dict)):
        yield from (right | {"query": {parameter.name: text}} for parameter in operation.query)
        # The client would resolve dots away, and ask for another operation.
        if path and text.strip("."):
            yield right | {"path_parameters": {**path, [*path][-1]: quote(text, safe="")}}
    if "body" in right:
        yield from (right | {"body": body} for body in spoilt(right["body"]))


def _generated(operation, world):
    """Valid and invalid cases at a real path. Where the path is all there is, that is generated."""
    if not (operation.body or operation.query):
        return operation.as_strategy()
    path = world.path_parameters(operation.path)
    return one_of(operation.as_strategy(mode, path_parameters=path) for mode in GenerationMode)


def test_the_seal_refuses_a_server_that_is_not_listed(monkeypatch, receiver):
    refused = seal(monkeypatch, [])
    with pytest.raises(PermissionError):
        socket.getaddrinfo("127.0.0.1", receiver.port)
    with socket.socket() as client, pytest.raises(PermissionError):
        client.connect(("127.0.0.1", receiver.port))
    assert refused == [("127.0.0.1", receiver.port)] * 2


@each_of(OPERATIONS)
def test_a_right_request_succeeds(operation, world, ask):
    for request in _right_requests(operation, world):
        response = ask(operation.Case(**request))
        assert response.status_code < 300, response.text


@each_of(WITH_INPUT)
def test_a_request_with_one_awkward_value_is_answered_as_described(operation, world, ask):
    """From 100 examples on, all of them are tried."""
    requests = [
        one for right in _right_requests(operation, world) for one in _spoilt_requests(operation, right)
    ]
    random.Random(f"{SEED} {operation.label}").shuffle(requests)
    for request in requests[: max(EXAMPLES, len(requests) * EXAMPLES // 100)]:
        ask(operation.Case(**request))


@each_of(WITH_INPUT)
def test_a_generated_request_is_answered_as_described(operation, world, ask):

    @seed(SEED)
    @settings(max_examples=EXAMPLES, phases=[Phase.generate])
    @given(_generated(operation, world))
    def check(case):
        ask(case)

    check()
