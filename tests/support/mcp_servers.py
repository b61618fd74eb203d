"""The example connector, served on loopback, with a record of what it was asked and ways to misbehave."""

import asyncio
import json
import socket
import threading
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

import pytest


@dataclass
class Call:
    name: str
    arguments: dict
    meta: dict
    headers: dict


class McpServer:
    """Outside pytest: `with McpServer() as server`. Add tools with `@server.mcp.tool()`."""

    def __init__(self, **transport):
        from examples import connector  # The SDK is slow to import.

        self.outbox = connector.OUTBOX
        self.box = connector.Outbox()
        self.emit = self.box.emit
        self.mcp = connector.build(self.box)
        self.mcp._lowlevel_server.middleware.append(self._intercept)
        self.calls = []
        # The query of each read of the outbox.
        self.reads = []
        self._failures, self._delays, self._pages = {}, {}, []
        self._transport = transport
        self._socket = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.port = self._socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/mcp"

    def fail(self, tool, times=10**9, message="The CRM is down."):
        """The next calls are answered with a tool's error. `times=0` mends it."""
        self._failures[tool] = (times, message)

    def slow(self, tool_or_outbox, seconds):
        self._delays[tool_or_outbox] = seconds

    def answer(self, *pages):
        """The next reads of the outbox get these, as JSON unless they are text already."""
        self._pages += [page if isinstance(page, str) else json.dumps(page) for page in pages]

    def tools(self):
        """The server's tools, in the form in which a connector's row stores them."""
        return [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in self.mcp._tool_manager.list_tools()
        ]

    async def _intercept(self, context, call_next):
        if context.method == "tools/call":
            return await self._call(context, call_next)
        if context.method == "resources/read":
            return await self._read(context, call_next)
        return await call_next(context)

    async def _call(self, context, call_next):
        from mcp_types import CallToolResult, TextContent

        params, name = context.params, context.params["name"]
        headers = dict(context.request.headers)
        self.calls.append(Call(name, params.get("arguments") or {}, params.get("_meta") or {}, headers))
        await asyncio.sleep(self._delays.get(name, 0))
        times, message = self._failures.get(name, (0, ""))
        if not times:
            return await call_next(context)
        self._failures[name] = (times - 1, message)
        return CallToolResult(content=[TextContent(type="text", text=message)], is_error=True)

    async def _read(self, context, call_next):
        from mcp_types import ReadResourceResult, TextResourceContents

        uri = context.params["uri"]
        self.reads.append(dict(parse_qsl(urlsplit(uri).query, keep_blank_values=True)))
        await asyncio.sleep(self._delays.get(self.outbox, 0))
        if not self._pages:
            return await call_next(context)
        return ReadResourceResult(contents=[TextResourceContents(uri=uri, text=self._pages.pop(0))])

    def __enter__(self):
        import uvicorn

        app = self.mcp.streamable_http_app(**self._transport)
        config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=0)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()
        return self

    def _serve(self):
        with self._socket:
            self._server.run([self._socket])

    def stop(self):
        self._server.should_exit = True
        self._thread.join(10)
        self._socket.close()

    def __exit__(self, *_):
        # uvicorn takes up to 0.2 s to stop. That is only worth waiting for if it has requests to cancel,
        # since it logs them as errors, which the next test would see.
        self._server.should_exit = True
        if self._server.server_state.tasks:
            self.stop()


def add_connector(workspace, installer, server, name="crm", **fields):
    """The rows that installing makes: the connector, every tool granted to its installer, and its poll."""
    from django.utils import timezone

    from apps.connectors.models import Connector, Grant, Poll

    person = getattr(installer, "person", installer)
    fields = {"url": server.url, "outbox": server.outbox, "tools": server.tools(), **fields}
    connector = Connector.objects.create(workspace=workspace, name=name, installer=person, **fields)
    for tool in connector.tools:
        Grant.objects.create(connector=connector, tool=tool["name"]).people.add(person)
    if connector.outbox:
        Poll.objects.create(connector=connector, due_at=timezone.now())
    return connector


@pytest.fixture
def mcp_server():
    with McpServer() as server:
        yield server
