"""How commands talk to a running server. It loads no Django, so that they start quickly."""

import http.client
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from notifyhub.cli.errors import CommandError, Refused
from notifyhub.cli.transport import Transport

PRESETS = "/api/notifications/presets"

_PAGE = 1000


def segment(name: str) -> str:
    """`name` as one step of a path."""
    if not name:
        raise CommandError("The name is empty. Give one.")
    # The server decodes a path before it splits it, so a slash would lead to another endpoint.
    return quote(name.replace("/", "%2F"), safe="", errors="replace")


def with_query(path: str, query: Mapping[str, Any]) -> str:
    words = {name: json.dumps(value) if isinstance(value, bool) else value for name, value in query.items()}
    return f"{path}?{urlencode(words, errors='replace')}" if words else path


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
        self._transport = Transport(self.server, self.socket, self.timeout_seconds)

    def request(self, method: str, path: str, body: Any = None) -> Any:
        """The API's answer. `body` is a JSON value, or bytes that already hold one."""
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        status, text = self._transport.exchange(method, path, content, self._headers())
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
            workspaces = self.every_row("/api/workspaces")
        except Refused as refusal:
            if refusal.status == http.client.FORBIDDEN:
                raise CommandError("With a source key, name its workspace with --workspace.") from None
            raise
        slugs = [workspace["slug"] for workspace in workspaces]
        own = [slug for slug in slugs if slug != "global"]
        if len(own) != 1:
            raise CommandError(f"Choose a workspace with --workspace. Yours: {', '.join(slugs) or 'none'}.")
        return own[0]

    def _headers(self) -> dict[str, str]:
        headers = {"Accept": "application/json", "Content-Type": "application/json"}
        if self.key and not (self.key.isascii() and self.key.isprintable()):
            raise CommandError("The key holds characters that no key has. Copy it again.")
        return {**headers, "Authorization": f"Bearer {self.key}"} if self.key else headers

    def _not_notifyhub(self, status: int) -> CommandError:
        place = self._transport.place
        return CommandError(f"{place} answered {status}, and not as the API does. Check the address.")
