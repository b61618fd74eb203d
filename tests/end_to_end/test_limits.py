"""Each limit against a real server that has a gigabyte of memory and two minutes of processor time."""

import json
import resource
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import psutil
import pytest

from tests.support.installation import Installation
from tests.support.people import API
from tests.support.remote import create
from tests.support.routes import a_route, to_channel
from tests.support.rules import BREAKDOWN

TEN_MB = 10 * 2**20
LIST = {"name": "list", "kind": "email-list", "addresses": ["ops@example.com"]}
TARGET = to_channel("list")
BRIDGE = {"bridge_id": "list", "canonical_route": "ops@example.com"}
CONDITION = {"field": "a", "values": ["b"]}
CELL = {"type": "sync", "channel": "push", "enabled": True}
PRESETS = "/api/notifications/presets"


class Limit(NamedTuple):
    most: int
    far_over: int
    request: str
    # Gives a body of that size: JSON as text, or a value to write as JSON.
    body: Callable[[int], object]
    # How a refusal names it, if not by its number.
    words: str = ""


def event(**fields):
    return {"name": "a.b", **fields}


def padded(text, size):
    """`text` with letters for its `…`, so that it has `size` bytes."""
    return text.replace("…", "x" * (size - len(text) + 1))


def nested_event(levels):
    return '{"name":"a.b","data":' + '{"a":' * levels + "1" + "}" * (levels + 1)


def rule(**fields):
    return {"name": "Rule", "event": BREAKDOWN, "recipients": {"roles": ["admin"]}, **fields}


def routes(*listed):
    return {"routes": listed}


def preset(name, **fields):
    return {"name": name, "events": ["task.run_*"], **fields}


def silence(**fields):
    return {"name": "quiet.*", "ends_at": "2100-01-01T00:00:00Z", **fields}


def events_of(size):
    one = padded('{"name":"a.b","body":"…"}', 200_000)
    return f"[{','.join([one] * (size // (len(one) + 1)))}]".ljust(size)


def tool_call(size):
    call = {"name": "event_publish", "arguments": event(workspace="acme")}
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}).ljust(size)


LIMITS = {
    "request": Limit(TEN_MB, 5 * TEN_MB, "POST events", events_of, "10 MB"),
    "MCP request": Limit(TEN_MB, 5 * TEN_MB, "POST /mcp", tool_call, "10 MB"),
    "events": Limit(1000, 500_000, "POST events", lambda n: [event()] * n),
    "event": Limit(2**18, TEN_MB, "POST events", lambda n: padded('{"name":"a","body":"…"}', n), "256 KiB"),
    "nesting": Limit(32, 10**6, "POST events", nested_event),
    "digits": Limit(4300, 10**7, "POST events", lambda n: f'{{"name":"a","data":{{"n":{"9" * n}}}}}'),
    "name": Limit(200, 10**5, "POST events", lambda n: event(name="x" * n)),
    "identity": Limit(512, 10**5, "POST events", lambda n: event(id="é" * n)),
    "cells": Limit(10_000, 40_000, "PATCH matrix", lambda n: {"cells": [CELL] * n}),
    "preferences": Limit(1000, 90_000, "PATCH preferences", lambda n: {"types": [{"type": "sync"}] * n}),
    "addresses": Limit(
        100, 10**5, "POST channels", lambda n: LIST | {"name": "big", "addresses": LIST["addresses"] * n}
    ),
    "routes": Limit(50, 10**4, "PUT routes", lambda n: routes(*[a_route(TARGET, name="none")] * n)),
    "targets": Limit(5, 10**4, "PUT routes", lambda n: routes(a_route(*[TARGET] * n, name="none"))),
    "conditions": Limit(20, 10**4, "POST rules", lambda n: rule(conditions=[CONDITION] * n)),
    "values": Limit(500, 10**5, "POST rules", lambda n: rule(conditions=[CONDITION | {"values": [7] * n}])),
    "people": Limit(500, 10**5, "POST rules", lambda n: rule(recipients={"people": ["ada@example.com"] * n})),
    "cooldown": Limit(30 * 86_400, 10**18, "POST rules", lambda n: rule(cooldown_seconds=n)),
    "backtest days": Limit(90, 10**18, "POST rules/backtest", lambda n: {"rule": rule(), "days": n}),
    "silence's comment": Limit(1000, 10**7, "POST silences", lambda n: silence(comment="x" * n)),
    "silence's conditions": Limit(20, 10**4, "POST silences", lambda n: silence(conditions=[CONDITION] * n)),
    "patterns": Limit(50, 10**5, f"POST {PRESETS}", lambda n: preset("a", events=["x.y"] * n)),
    "preset's targets": Limit(20, 10**4, f"POST {PRESETS}", lambda n: preset("b", targets=[BRIDGE] * n)),
    "filter": Limit(2000, 10**7, f"POST {PRESETS}", lambda n: preset("c", filter=padded("agent = …", n))),
    "filter's nesting": Limit(
        32, 990, f"POST {PRESETS}", lambda n: preset("d", filter="(" * n + "agent = a" + ")" * n)
    ),
    "list": Limit(1000, 10**30, "GET events?limit={}", lambda n: None),
    "inbox": Limit(1000, 10**30, "GET inbox?limit={}", lambda n: None),
}


@pytest.fixture(scope="module")
def hub():
    if not hasattr(psutil.Process, "rlimit"):
        pytest.skip("This system cannot cap another process.")
    with Installation(workers=0) as hub:
        server = psutil.Process(hub.processes[0].pid)
        server.rlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        server.rlimit(resource.RLIMIT_CPU, (120, 120))
        create(hub, "channels", **LIST)
        create(hub, "/api/workspaces/global/channels", **LIST)
        yield hub


def send(hub, request, body):
    method, path = request.split()
    headers = {
        "Authorization": f"Bearer {hub.key}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
    }
    text = body if isinstance(body, str) else json.dumps(body, separators=(",", ":"))
    return hub.request(method, path if path[0] == "/" else f"{API}/{path}", text.encode(), headers)


def refusal(answer):
    """What it says, with numbers written without commas."""
    assert answer.status_code in (400, 413), answer.content[:500]
    assert len(answer.content) < 2000
    return answer.json()["errors"][0]["detail"].replace(",", "")


@pytest.mark.parametrize("limit", LIMITS.values(), ids=LIMITS)
def test_what_is_at_a_limit_works_and_a_refusal_names_it(hub, limit):
    sizes = (limit.most, limit.most + 1, limit.far_over)
    at, *over = (send(hub, limit.request.format(size), limit.body(size)) for size in sizes)
    assert at.status_code < 300, at.content[:500]
    for answer in over:
        assert (limit.words or str(limit.most)) in refusal(answer)


@pytest.mark.parametrize(
    ("request_", "around", "words"),
    [
        ("POST events", "[%s]", "1000 events"),
        ("POST events/alertmanager", '{"alerts":[%s]}', "1000 alerts"),
        ("POST explain", '{"event":{"name":"a","data":{"a":[%s]}}}', "256 KiB"),
        ("PATCH matrix", '{"cells":[%s]}', "200000 values"),
    ],
)
def test_ten_megabytes_of_empty_objects_are_refused_in_a_few_words(hub, request_, around, words):
    assert words in refusal(send(hub, request_, around % ("{}," * (TEN_MB // 3 - 20) + "{}")))


@pytest.mark.parametrize("path", [f"{API}/events", "/mcp", "/login"])
def test_a_chunked_body_is_refused_at_the_limit_without_waiting_for_its_end(hub, path):
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {hub.key}\r\n"
    with socket.create_connection(("127.0.0.1", hub.port), timeout=60) as connection:
        connection.sendall(f"{head}Transfer-Encoding: chunked\r\n\r\n".encode())
        with suppress(ConnectionError):
            for _ in range(11):
                connection.sendall(b"100000\r\n" + b" " * 2**20 + b"\r\n")
        assert connection.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize(("fields", "status"), [(20_000, 200), (500_000, 400)])
def test_a_form_has_room_for_a_tick_for_each_of_many_members(hub, fields, status):
    token = "x" * 32
    headers = {"Content-Type": "application/x-www-form-urlencoded", "Cookie": f"csrftoken={token}"}
    answer = hub.request("POST", "/login", f"csrfmiddlewaretoken={token}" + "&a=1" * (fields - 1), headers)
    assert (answer.status_code, b"20,000 fields" in answer.content) == (status, status == 400)
