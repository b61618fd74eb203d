"""The HTTP API, called from inside the process with the credentials of a request to `/mcp`.

So a tool runs the same view as an HTTP request would, on Django's threads and through their queue.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from a2wsgi.asgi_typing import ASGIApp, Receive

from apps.base.documents import storable

# Cookies are not passed on, so a browser's sign-in gives no access to the tools.
_PASSED_ON = {b"host", b"authorization", b"x-forwarded-proto"}


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    query: Mapping[str, str] = field(default_factory=dict)
    body: object = None


@dataclass
class Answer:
    status: int = 0
    headers: list[tuple[bytes, bytes]] = field(default_factory=list)
    body: bytes = b""

    @property
    def refused(self) -> bool:
        return self.status >= 400

    def json(self) -> Any:
        return json.loads(self.body or b"{}")

    async def take(self, message: Any) -> None:
        if message["type"] == "http.response.start":
            self.status, self.headers = message["status"], list(message["headers"])
        else:
            self.body += message.get("body", b"")


class Api:
    def __init__(self, django: ASGIApp, scope: Any) -> None:
        self._django = django
        self._scope = scope

    async def ask(self, call: Call) -> Answer:
        answer = Answer()
        await self._django(self._scope_of(call), receiving(_encoded(call.body)), answer.take)
        return answer

    def _scope_of(self, call: Call) -> Any:
        headers = [(name, value) for name, value in self._scope["headers"] if name in _PASSED_ON]
        return {
            **self._scope,
            "method": call.method,
            "path": storable(call.path),
            "raw_path": None,
            "query_string": urlencode(call.query, errors="surrogatepass").encode(),
            "headers": [*headers, (b"content-type", b"application/json")],
        }


def receiving(body: bytes) -> Receive:
    """ASGI's `receive` for a request whose body is at hand."""
    messages: list[Any] = [{"type": "http.request", "body": body}]

    async def receive() -> Any:
        return messages.pop() if messages else {"type": "http.disconnect"}

    return receive


def _encoded(body: object) -> bytes:
    # NaN and lone surrogates go through, for the API to name the field that holds one.
    text = "" if body is None else json.dumps(body, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="surrogatepass")
