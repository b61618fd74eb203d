"""`/mcp`. It checks a request's origin, its key and its size, and only then hands it to the SDK."""

import asyncio
from importlib import import_module
from io import BytesIO
from types import ModuleType
from typing import Any

from a2wsgi.asgi_typing import ASGIApp, Receive, Send
from django.conf import settings
from django.http.request import split_domain_port, validate_host

from apps.base.api.errors import body_of
from apps.base.documents import check_size
from apps.base.errors import Forbidden, Refusal
from notifyhub import environment
from notifyhub.mcp.api import Api, Call, receiving
from notifyhub.server.gateway import LargeBodyLimit, answer, take_body


class Endpoint:
    def __init__(self, django: ASGIApp) -> None:
        self._django = django
        self._large_bodies = LargeBodyLimit()
        self._server: ModuleType | None = None

    async def __call__(self, scope: Any, receive: Receive, send: Send) -> None:
        if not _origin_is_ours(scope):
            detail = "A page at this Origin may not call /mcp. Add its host name to NOTIFYHUB_ALLOW_HOSTS."
            await answer(send, Forbidden.status, body_of(Forbidden(detail, code="disallowed_origin")))
            return
        api = Api(self._django, scope)
        me = await api.ask(Call("GET", "/api/me"))
        if me.refused:
            await send({"type": "http.response.start", "status": me.status, "headers": me.headers})
            await send({"type": "http.response.body", "body": me.body})
            return
        try:
            body = await _body(scope, receive)
        except Refusal as refusal:
            await answer(send, refusal.status, body_of(refusal))
            return
        if self._server is None:
            self._server = await asyncio.to_thread(lambda: import_module("notifyhub.mcp.server"))
        async with self._large_bodies.for_body(len(body)):
            await self._server.serve(api, me.json(), scope, receiving(body), send)


def _origin_is_ours(scope: Any) -> bool:
    """MCP requires this check against DNS rebinding. Only browsers, and programs built on one, send Origin.

    A server that listens on every interface has `*` in ALLOWED_HOSTS. That is left out here, or any web page
    could call it.
    """
    origin = dict(scope["headers"]).get(b"origin")
    if origin is None:
        return True
    scheme, separator, authority = origin.decode("latin-1").lower().partition("://")
    # No web page has an origin such as app://notes. It is a desktop program's, or a browser extension's.
    if separator and scheme not in ("http", "https"):
        return True
    host, _ = split_domain_port(authority)
    named = ["localhost", "127.0.0.1", *settings.ALLOWED_HOSTS, *environment.items("NOTIFYHUB_ALLOW_HOSTS")]
    return bool(host) and validate_host(host, [name for name in named if name != "*"])


async def _body(scope: Any, receive: Receive) -> bytes:
    check_size(int(dict(scope["headers"]).get(b"content-length", 0)))
    body = BytesIO()
    await take_body(receive, body)
    return body.getvalue()
