"""One HTTP exchange, over TCP or the Unix socket. What goes wrong becomes a message that says what to do."""

import http.client
import os
import socket
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import quote, urlsplit

from notifyhub.cli.errors import CommandError
from notifyhub.cli.sockets import served_socket
from notifyhub.listeners import MAX_SOCKET_PATH_BYTES


class _OverUnixSocket(http.client.HTTPConnection):
    def __init__(self, path: str, timeout: float) -> None:
        super().__init__("localhost", timeout=timeout)
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        try:
            self.sock.connect(self._path)
        except OSError:
            self.close()
            raise


@dataclass
class Transport:
    server: str | None
    socket: Path | None
    timeout_seconds: float

    @cached_property
    def place(self) -> str:
        return self.server or str(self.socket or served_socket())

    def exchange(
        self, method: str, path: str, content: bytes | None, headers: dict[str, str]
    ) -> tuple[int, bytes]:
        with closing(self._connect()) as connection:
            try:
                prefix = quote(urlsplit(self.server or "").path.rstrip("/"), safe="/%")
                connection.request(method, prefix + path, content, headers)
                response = connection.getresponse()
                return response.status, response.read()
            except (OSError, http.client.HTTPException) as error:
                raise CommandError(f"The server at {self.place} did not answer ({error}).") from None

    def _connect(self) -> http.client.HTTPConnection:
        try:
            connection = self._unconnected()
            connection.connect()
        except (ValueError, http.client.InvalidURL):
            raise CommandError("Give --server as an address like https://hub.example.com.") from None
        except OSError as error:
            if not self.server and len(os.fsencode(self.place)) > MAX_SOCKET_PATH_BYTES:
                raise CommandError(
                    f"{self.place} is too long for a Unix socket, whose path has "
                    f"{MAX_SOCKET_PATH_BYTES} bytes at most. "
                    "Start the server with `notifyhub serve --socket SHORT_PATH`, or use --server and --key."
                ) from None
            raise CommandError(
                f"No server answers at {self.place} ({error.strerror or error}). "
                "Start one with `notifyhub serve`, or name another with --server and --key."
            ) from None
        return connection

    def _unconnected(self) -> http.client.HTTPConnection:
        if not self.server:
            return _OverUnixSocket(self.place, self.timeout_seconds)
        address = urlsplit(self.server)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise ValueError(self.server)
        kind = http.client.HTTPSConnection if address.scheme == "https" else http.client.HTTPConnection
        return kind(address.hostname, address.port or kind.default_port, timeout=self.timeout_seconds)
