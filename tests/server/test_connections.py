"""Clients that send too much or stop halfway, against a server on loopback whose time-outs are short."""

import asyncio
import json
import socket
import threading
import time
from contextlib import ExitStack, suppress
from http.client import HTTPResponse

import pytest
import uvicorn

from notifyhub.server import connections, gateway, processes
from tests.support.installation import eventually

PATIENCE = 0.6
GET = b"GET / HTTP/1.1\r\nHost: hub\r\n"
POST = b"POST / HTTP/1.1\r\nHost: hub\r\n"
LARGE = 32 * 2**20


def echo(environ, start_response):
    large = environ["PATH_INFO"] == "/large"
    start_response("200 OK", [])
    return (b"x" * 2**16 for _ in range(LARGE // 2**16)) if large else [environ["wsgi.input"].read()]


async def stream(scope, receive, send):
    await send({"type": "http.response.start", "status": 200})
    await asyncio.sleep(2 * PATIENCE)
    await send({"type": "http.response.body", "body": b"still here"})


class Served:
    def __init__(self, listener):
        one_thread = gateway.Gateway(echo, threads=1)
        config = processes.web_config(1)
        config.lifespan = "off"
        config.app = lambda scope, *rest: (stream if scope["path"] == "/live" else one_thread)(scope, *rest)
        self.server = uvicorn.Server(config)
        self.address = listener.getsockname()
        self.callers = ExitStack()

    def call(self, data=b""):
        caller = self.callers.enter_context(socket.create_connection(self.address, timeout=30))
        caller.sendall(data)
        return caller

    @property
    def open_connections(self):
        return len(self.server.server_state.connections)


@pytest.fixture
def served(monkeypatch):
    monkeypatch.setattr(connections, "HEAD_SECONDS", PATIENCE)
    monkeypatch.setattr(connections, "UNREAD_ANSWER_SECONDS", PATIENCE)
    monkeypatch.setattr(gateway, "BODY_SILENCE_SECONDS", PATIENCE)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        served = Served(listener)
        thread = threading.Thread(target=served.server.run, args=[[listener]], daemon=True)
        thread.start()
        with served.callers:
            yield served
        served.server.should_exit = True
        thread.join()


def answer_to(caller):
    response = HTTPResponse(caller)
    response.begin()
    return response.status, response.read()


def refusal_of(caller):
    """The status and code of an answer after which the server sends nothing more."""
    status, body = answer_to(caller)
    assert caller.recv(1) == b""
    return status, json.loads(body)["errors"][0]["code"]


def send_until_closed(caller, part, pause=0.0, times=300):
    with pytest.raises(ConnectionError):  # noqa: PT012
        for _ in range(times):
            caller.sendall(part)
            time.sleep(pause)


@pytest.mark.parametrize(
    "head",
    [GET + b"Cookie: " + b"a" * 2**21, GET + b"A: b\r\n" * 20_000 + b"\r\n", b"GET /" + b"a" * 2**17],
    ids=["one header", "many headers", "the URL"],
)
def test_a_head_past_the_limit_gets_431(served, head):
    assert refusal_of(served.call(head)) == (431, "headers_too_large")


def test_the_limit_holds_for_each_request_of_a_connection_and_spares_bodies(served):
    head = (POST + b"Content-Length: 200000\r\nCookie: ").ljust(connections.HEAD_BYTES - 4, b"a")
    caller = served.call()
    for _ in range(2):
        caller.sendall(head + b"\r\n\r\n" + b"b" * 200_000)
        assert answer_to(caller) == (200, b"b" * 200_000)
    caller.sendall(head + b"a\r\n\r\n")
    assert refusal_of(caller) == (431, "headers_too_large")


@pytest.mark.slow
def test_endless_trailers_end_the_connection(served, monkeypatch):
    monkeypatch.setattr(gateway, "BODY_SILENCE_SECONDS", 60)
    caller = served.call(POST + b"Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n")
    send_until_closed(caller, b"A: b\r\n" * 20_000)


def test_a_few_pipelined_requests_are_answered_and_a_flood_of_them_ends_the_connection(served):
    caller = served.call((GET + b"\r\n") * 2 + GET + b"Connection: close\r\n\r\n")
    assert caller.makefile("rb").read().count(b"200 OK") == 3
    with suppress(ConnectionError):
        flooding = served.call((GET + b"\r\n") * 1000 + GET + b"Connection: close\r\n\r\n")
        assert b"200 OK" not in flooding.makefile("rb").read()


@pytest.mark.slow
def test_silent_connections_and_half_sent_requests_are_closed(served):
    silent, half_sent = served.call(), [served.call(GET) for _ in range(50)]
    assert silent.recv(1) == b""
    assert {refusal_of(caller) for caller in half_sent} == {(408, "request_timeout")}
    eventually(lambda: not served.open_connections, 10)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("start", "drip"),
    [
        (GET + b"A: ", b"a"),
        (GET + b"\r\n", b"\r\n"),
        (POST + b"Content-Length: 99999999\r\n\r\n", b"a"),
        (GET + b"A: " + b"a" * 2**17, b"a"),
    ],
    ids=["a header", "blank lines after a request", "a refused body", "a refused head"],
)
def test_a_byte_now_and_then_keeps_no_connection_open(served, start, drip):
    send_until_closed(served.call(start), drip, pause=0.05)


@pytest.mark.slow
def test_a_stalled_body_gets_408_and_its_connection_is_closed(served):
    assert refusal_of(served.call(POST + b"Content-Length: 9\r\n\r\nhalf")) == (408, "request_timeout")


@pytest.mark.slow
def test_a_slow_but_steady_upload_and_a_quiet_stream_go_on(served):
    listening = served.call(b"GET /live HTTP/1.1\r\nHost: hub\r\n\r\n")
    uploading = served.call(POST + b"Content-Length: 30\r\n\r\n")
    for _ in range(30):
        time.sleep(PATIENCE / 15)
        uploading.sendall(b"a")
    assert answer_to(uploading) == (200, b"a" * 30)
    assert answer_to(listening) == (200, b"still here")


@pytest.mark.slow
def test_a_client_that_stops_reading_gives_its_thread_back(served):
    assert served.call(b"GET /large HTTP/1.1\r\nHost: hub\r\n\r\n").recv(1)
    assert answer_to(served.call(GET + b"\r\n")) == (200, b"")


@pytest.mark.slow
def test_a_client_that_reads_slowly_gets_its_whole_answer(served):
    response = HTTPResponse(served.call(b"GET /large HTTP/1.1\r\nHost: hub\r\n\r\n"))
    response.begin()
    size = 0
    while part := response.read(2**20):
        size += len(part)
        time.sleep(PATIENCE / 15)
    assert size == LARGE


@pytest.mark.parametrize(
    "framing", [b"Content-Length: 4\r\n\r\ndata", b"Transfer-Encoding: chunked\r\n\r\n4\r\ndata\r\n0\r\n\r\n"]
)
def test_an_offer_to_upgrade_to_http_2_is_declined_and_the_body_is_kept(served, framing):
    caller = served.call()
    for _ in range(2):
        caller.sendall(POST + b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\n" + framing)
        assert answer_to(caller) == (200, b"data")


@pytest.mark.parametrize("nonsense", [b"\x16\x03\x01 hello", b"CONNECT hub:1 HTTP/1.1\r\n\r\n"])
def test_what_is_no_request_for_this_server_gets_400(served, nonsense):
    assert answer_to(served.call(nonsense))[0] == 400
