"""Streamed answers, through a real uvicorn on loopback."""

import socket
import threading
from contextlib import ExitStack, closing
from http.client import HTTPConnection, IncompleteRead

import pytest
import uvicorn
from django.http import StreamingHttpResponse

from notifyhub.server import downloads
from notifyhub.server.connections import Connection
from notifyhub.server.gateway import Gateway
from tests.support.csv_files import rows_in
from tests.support.installation import eventually
from tests.support.remote import publish

pytestmark = pytest.mark.slow


class Files:
    """A server with one thread, and files that end well, end badly or never end."""

    def __init__(self, port):
        self.port, self.connections, self.closed = port, ExitStack(), []

    def __call__(self, environ, start_response):
        start_response("200 OK", [])
        path = environ["PATH_INFO"]
        return [b"plain"] if path == "/plain" else StreamingHttpResponse(self._parts(path))

    def _parts(self, path):
        try:
            yield from (b"one", b"two")
            if path == "/failing":
                raise OSError("The database has gone.")
            while path == "/endless":
                yield b"x" * 2**18
        finally:
            self.closed.append(path)

    def ask(self, path, method="GET"):
        connection = self.connections.enter_context(
            closing(HTTPConnection("127.0.0.1", self.port, timeout=30))
        )
        connection.request(method, path)
        return connection.getresponse()


@pytest.fixture
def files(monkeypatch):
    monkeypatch.setattr(downloads, "DOWNLOADS_AT_ONCE", 3)
    listener = socket.create_server(("127.0.0.1", 0))
    files = Files(listener.getsockname()[1])
    options = {"interface": "asgi3", "lifespan": "off", "ws": "none", "log_config": None, "access_log": False}
    server = uvicorn.Server(uvicorn.Config(Gateway(files, threads=1), http=Connection, **options))
    thread = threading.Thread(target=server.run, args=[[listener]])
    thread.start()
    with files.connections:
        yield files
    server.should_exit = True
    thread.join()


def test_clients_that_do_not_read_hold_no_thread_and_are_forgotten_when_they_leave(files):
    assert [files.ask("/endless").read(3) for _ in range(3)] == [b"one"] * 3
    assert files.ask("/plain").read() == b"plain"
    refused = files.ask("/whole")
    assert (refused.status, refused.headers["Retry-After"]) == (503, "1")
    files.connections.close()
    eventually(lambda: files.closed == ["/endless"] * 3)
    assert files.ask("/whole").read() == b"onetwo"


def test_a_client_can_tell_that_a_file_broke_off(files):
    with pytest.raises(IncompleteRead):
        files.ask("/failing").read()


def test_head_does_not_read_the_file(files):
    assert files.ask("/endless", "HEAD").status == 200
    assert files.ask("/whole").read() == b"onetwo"
    assert files.closed == ["/whole"]


def test_an_installation_streams_a_file_of_several_batches(hub):
    publish(hub, [{"name": "van.late", "id": str(number)} for number in range(600)])
    answer = hub.api("GET", "events.csv?name=van.late")
    assert answer.headers["Transfer-Encoding"] == "chunked"
    assert [row["id"] for row in rows_in(answer.content)] == [str(one) for one in reversed(range(600))]
