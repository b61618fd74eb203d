"""The loopback server that stands in for Slack and the webhooks while the demo is made."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import cycle
from typing import Any

from django.conf import settings

HOST = "127.0.0.1"


class Handler(BaseHTTPRequestHandler):
    moods = cycle([(200, "ok"), (503, "upstream is restarting"), (200, "ok"), (200, "ok")])

    def do_POST(self) -> None:
        status, text = self._answer(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())

    def _answer(self, body: bytes) -> tuple[int, str]:
        if self.path == "/picky" and b"fleet.vehicle_breakdown" in body:
            return 422, '{"error": "no order is linked to this vehicle"}'
        if self.path == "/tickets" and b"task.run_failed" in body:
            return 422, '{"error": "this queue takes nothing about invoices"}'
        return next(self.moods) if self.path == "/flaky" else (200, "ok")

    def log_message(self, *_: Any) -> None:
        """The command's output is the way to sign in, and nothing else."""


@contextmanager
def receiver() -> Iterator[str]:
    """Yields its URL. Meanwhile this process, and no other, may send to loopback."""
    allowed, settings.NOTIFYHUB_ALLOW_NETWORKS = settings.NOTIFYHUB_ALLOW_NETWORKS, [HOST]
    with HTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://{HOST}:{server.server_port}"
        finally:
            server.shutdown()
            settings.NOTIFYHUB_ALLOW_NETWORKS = allowed
