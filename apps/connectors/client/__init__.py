"""The MCP client, which calls a connector's tools, lists them, and reads its resources.

Nothing in this package queries the database, and no error contains the connector's URL or headers. The MCP
SDK is slow to import, so `session`, the only module that needs it, is imported on first use.
"""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar, cast

from apps.connectors.client.errors import ConnectorError, ConnectorRefused, redacted
from apps.connectors.models import Connector
from apps.delivery.answers import Answer, Delivered, Refused, TryAgain
from apps.delivery.guard import Outbound

if TYPE_CHECKING:
    from mcp import Client
    from mcp_types import CallToolResult, RequestParamsMeta, Tool


MAX_PAGES = 100
MAX_TOOLS = 500
MAX_TOOL_NAME_LENGTH = 200
MAX_DESCRIPTION_LENGTH = 2000

# Matches the JSON escape of a NUL, which PostgreSQL cannot store, unless its backslash is itself escaped.
_NUL = re.compile(r"(?<!\\)((?:\\\\)*)\\u0000")

T = TypeVar("T")

CALL_SECONDS = 60.0
READ_SECONDS = 20.0
# The key in a call's `_meta` of an id that is the same in every attempt, so that a tool can tell a retry from
# a new call.
DELIVERY_ID_KEY = "notifyhub/deliveryId"

_SESSION_MODULE = "apps.connectors.client.session"


async def call_tool(
    connector: Connector, name: str, arguments: Mapping[str, Any], delivery_id: str, outbound: Outbound
) -> Answer:
    """Try once to call the tool that the connector knows as `name`. This never raises."""
    # The import runs in a thread, because on the event loop it would delay every other send.
    session = await asyncio.to_thread(import_module, _SESSION_MODULE)
    meta = cast("RequestParamsMeta", {DELIVERY_ID_KEY: delivery_id})
    try:
        result: CallToolResult = await session.in_session(
            connector,
            outbound,
            CALL_SECONDS,
            lambda client: client.call_tool(name, dict(arguments), meta=meta),
        )
    except ConnectorRefused as refusal:
        return Refused(refusal.detail)
    except ConnectorError as error:
        return TryAgain(error.detail, pause_seconds=error.pause_seconds)
    text = redacted("\n".join(part.text for part in result.content if part.type == "text"), connector)
    return TryAgain(text or "The tool failed and gave no reason.") if result.is_error else Delivered(text)


def list_tools(connector: Connector) -> list[dict[str, Any]]:
    """Each tool's `name`, `description` and `input_schema`. Blocks, and raises `ConnectorError`."""
    return asyncio.run(_with_own_connection(connector, _all_tools))


def read_resource(connector: Connector, uri: str) -> str:
    """The resource's text. Blocks, and raises `ConnectorError`."""
    result = asyncio.run(_with_own_connection(connector, lambda client: client.read_resource(uri)))
    for part in result.contents:
        if hasattr(part, "text"):
            return str(part.text)
    raise ConnectorError("The connector's answer holds no text.")


async def _all_tools(client: "Client") -> list[dict[str, Any]]:
    if client.server_capabilities.tools is None:
        return []
    tools: dict[str, dict[str, Any]] = {}
    cursor = None
    for _ in range(MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools |= {tool.name: _as_stored(tool) for tool in page.tools}
        if len(tools) > MAX_TOOLS:
            raise ConnectorError(f"The connector lists more than {MAX_TOOLS} tools, which is the limit.")
        if not (cursor := page.next_cursor):
            return list(tools.values())
    raise ConnectorError(f"The connector's list of tools had not ended after {MAX_PAGES} pages.")


def _as_stored(tool: "Tool") -> dict[str, Any]:
    if not (0 < len(tool.name) <= MAX_TOOL_NAME_LENGTH and tool.name.isprintable()):
        raise ConnectorError(
            f"The connector lists a tool whose name is not 1 to {MAX_TOOL_NAME_LENGTH} printable characters."
        )
    description = (tool.description or "")[:MAX_DESCRIPTION_LENGTH]
    text = json.dumps({"name": tool.name, "description": description, "input_schema": tool.input_schema})
    # NaN and Infinity become null, because neither database stores them as JSON.
    return dict(json.loads(_NUL.sub(r"\1", text), parse_constant=lambda _: None))


async def _with_own_connection(connector: Connector, work: "Callable[[Client], Awaitable[T]]") -> T:
    from apps.connectors.client.session import in_session

    async with Outbound() as outbound:
        return await in_session(connector, outbound, READ_SECONDS, work)
