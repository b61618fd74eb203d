"""How commands talk to a running server. It loads no Django, so that they start quickly."""

import http.client
import json
import os
import socket
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from notifyhub.cli.sockets import served_socket
from notifyhub.listeners import MAX_SOCKET_PATH_BYTES

PRESETS = "/api/notifications/presets"

_PAGE = 1000


class CommandError(Exception):
    """The command cannot go on. The entry point prints the message and exits with status 1."""


class Refused(CommandError):
    """The server answered with its list of errors."""

    def __init__(self, status: int, answer: dict[str, Any]) -> None:
        super().__init__(describe(answer["errors"]))
        self.status, self.answer = status, answer


def describe(errors: list[dict[str, Any]]) -> str:
    return " ".join(f"{one['attr']}: {one['detail']}" if one.get("attr") else one["detail"] for one in errors)


def segment(name: str) -> str:
    """`name` as one step of a path."""
    if not name:
        raise CommandError("The name is empty. Give one.")
    # The server decodes a path before it splits it, so a slash would lead to another endpoint.
    return quote(name.replace("/", "%2F"), safe="", errors="replace")


def with_query(path: str, query: Mapping[str, Any]) -> str:
    words = {name: json.dumps(value) if isinstance(value, bool) else value for name, value in query.items()}
    return f"{path}?{urlencode(words, errors='replace')}" if words else path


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
class Connection:
    """The server at `server`, or else the one behind this installation's Unix socket."""

    server: str | None = None
    key: str | None = None
    profile: str | None = None
    socket: Path | None = None
    timeout_seconds: float = 120

    def __post_init__(self) -> None:
        self.key = (self.key or os.environ.get("NOTIFYHUB_KEY", "")).strip() or None
        # The server's own machine has the address set too, and there the socket needs no key.
        self.server = self.server or (
            os.environ.get("NOTIFYHUB_URL") if self.key and not self.socket else None
        )

    def request(self, method: str, path: str, body: Any = None) -> Any:
        """The API's answer. `body` is a JSON value, or bytes that already hold one."""
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        status, text = self._exchange(method, path, content)
        try:
            answer = None if status == http.client.NO_CONTENT else json.loads(text)
        except ValueError:
            raise self._not_notifyhub(status) from None
        if status < 300:
            return answer
        if status == http.client.UNAUTHORIZED and self.server and not self.key:
            raise CommandError("Give a key with --key or NOTIFYHUB_KEY. `notifyhub key create` makes one.")
        if isinstance(answer, dict) and "errors" in answer:
            raise Refused(status, answer)
        raise self._not_notifyhub(status)

    def every_row(
        self,
        path: str,
        field: str = "results",
        query: Mapping[str, Any] | None = None,
        most: int | None = None,
    ) -> list[dict[str, Any]]:
        """The rows of all of a list's pages, or the first `most`."""
        page = self.request("GET", with_query(path, {**(query or {}), "limit": min(most or _PAGE, _PAGE)}))
        rows = page[field]
        while page["next"] and (most is None or len(rows) < most):
            # Only the query: the link's host may be one that this caller cannot reach, or should not trust.
            page = self.request("GET", f"{path}?{urlsplit(page['next']).query}")
            rows += page[field]
        return rows[:most]

    def in_profile(self, path: str) -> str:
        return with_query(path, {"profile": self.profile} if self.profile else {})

    def check_profile(self) -> None:
        """Have the server refuse an unknown --profile, before a request that might overlook it."""
        if self.profile:
            self.request("GET", self.in_profile(PRESETS))

    def workspace_path(self, slug: str | None) -> str:
        """Where a workspace's API is. Without a slug, it is the caller's only one besides Global."""
        return f"/api/workspaces/{segment(slug or self._only_workspace())}"

    def _only_workspace(self) -> str:
        try:
            workspaces = self.request("GET", "/api/workspaces?limit=1000")["results"]
        except Refused as refusal:
            if refusal.status == http.client.FORBIDDEN:
                raise CommandError("With a source key, name its workspace with --workspace.") from None
            raise
        slugs = [workspace["slug"] for workspace in workspaces]
        own = [slug for slug in slugs if slug != "global"]
        if len(own) != 1:
            raise CommandError(f"Choose a workspace with --workspace. Yours: {', '.join(slugs) or 'none'}.")
        return own[0]

    def _exchange(self, method: str, path: str, content: bytes | None) -> tuple[int, bytes]:
        with closing(self._connect()) as connection:
            try:
                prefix = quote(urlsplit(self.server or "").path.rstrip("/"), safe="/%")
                connection.request(method, prefix + path, content, self._headers())
                response = connection.getresponse()
                return response.status, response.read()
            except (OSError, http.client.HTTPException) as error:
                raise CommandError(f"The server at {self._place} did not answer ({error}).") from None

    def _headers(self) -> dict[str, str]:
        headers = {"Accept": "application/json", "Content-Type": "application/json"}
        if self.key and not (self.key.isascii() and self.key.isprintable()):
            raise CommandError("The key holds characters that no key has. Copy it again.")
        return {**headers, "Authorization": f"Bearer {self.key}"} if self.key else headers

    def _connect(self) -> http.client.HTTPConnection:
        try:
            connection = self._transport()
            connection.connect()
        except (ValueError, http.client.InvalidURL):
            raise CommandError("Give --server as an address like https://hub.example.com.") from None
        except OSError as error:
            if not self.server and len(os.fsencode(self._place)) > MAX_SOCKET_PATH_BYTES:
                raise CommandError(
                    f"{self._place} is too long for a Unix socket, whose path has "
                    f"{MAX_SOCKET_PATH_BYTES} bytes at most. "
                    "Start the server with `notifyhub serve --socket SHORT_PATH`, or use --server and --key."
                ) from None
            raise CommandError(
                f"No server answers at {self._place} ({error.strerror or error}). "
                "Start one with `notifyhub serve`, or name another with --server and --key."
            ) from None
        return connection

    def _transport(self) -> http.client.HTTPConnection:
        if not self.server:
            return _OverUnixSocket(self._place, self.timeout_seconds)
        address = urlsplit(self.server)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise ValueError(self.server)
        kind = http.client.HTTPSConnection if address.scheme == "https" else http.client.HTTPConnection
        return kind(address.hostname, address.port or kind.default_port, timeout=self.timeout_seconds)

    @cached_property
    def _place(self) -> str:
        return self.server or str(self.socket or served_socket())

    def _not_notifyhub(self, status: int) -> CommandError:
        return CommandError(f"{self._place} answered {status}, and not as the API does. Check the address.")
