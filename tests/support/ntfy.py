"""A real ntfy server on loopback, and what its apps do with a message."""

import json
import os
import subprocess
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from urllib.parse import urlsplit

from tests.support.installation import CHECKOUT, ask, eventually, free_port
from tests.support.programs import find_program


def find_ntfy():
    return find_program("ntfy", CHECKOUT / ".cache/ntfy/bin")


class Ntfy:
    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def messages(self, topic):
        answer = self._get(f"/{topic}/json?poll=1")
        assert answer.status_code == 200, answer.content
        return [json.loads(line) for line in answer.content.splitlines()]

    def wait_for(self, topic, count):
        """The topic's messages, once there are `count` of them."""
        eventually(lambda: len(self.messages(topic)) >= count)
        return self.messages(topic)

    def is_ready(self):
        with suppress(OSError):
            return self._get("/v1/health").status_code == 200
        return False

    def _get(self, path):
        return ask(HTTPConnection("127.0.0.1", self.port, timeout=30), "GET", path)


def press(button):
    """The request that the Android and iOS apps make for an `http` action. It has no cookie."""
    assert button["action"] == "http"
    url = urlsplit(button["url"])
    assert url.hostname == "127.0.0.1"
    connection = HTTPConnection(url.netloc, timeout=30)
    path = url._replace(scheme="", netloc="").geturl()
    return ask(connection, button.get("method", "POST"), path, button.get("body", ""), button.get("headers"))


@contextmanager
def running_ntfy(program, folder, **settings):
    """It has these settings alone, so it knows of no upstream server, Firebase or push service to call."""
    ntfy, configuration = Ntfy(), folder / "ntfy.yml"
    usual = {
        "listen-http": f"127.0.0.1:{ntfy.port}",
        "log-level": "warn",
        # Waiting for a message asks for it many times a second.
        "visitor-request-limit-exempt-hosts": "127.0.0.1",
    }
    configuration.write_text(json.dumps(usual | {key.replace("_", "-"): settings[key] for key in settings}))
    env = {name: value for name, value in os.environ.items() if not name.startswith("NTFY_")}
    with subprocess.Popen([program, "serve", "--config", configuration], env=env) as process:
        try:
            eventually(lambda: process.poll() is not None or ntfy.is_ready())
            assert process.poll() is None, "ntfy did not start. Its standard error says why."
            yield ntfy
        finally:
            process.kill()
