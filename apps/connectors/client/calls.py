"""The three things that notifyhub asks of a connector. The SDK is slow to load, so it is loaded on use."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar, cast

from apps.connectors.client.errors import ConnectorError, ConnectorRefused
from apps.connectors.client.listing import all_tools
from apps.connectors.client.redaction import redacted
from apps.connectors.models import Connector
from apps.delivery.answers import Answer, Delivered, Refused, TryAgain
from apps.delivery.guard import Outbound

if TYPE_CHECKING:
    from mcp import Client
    from mcp_types import CallToolResult, RequestParamsMeta

T = TypeVar("T")

CALL_SECONDS = 60.0
READ_SECONDS = 20.0
# The same in every attempt, so that a tool can tell a retry from a new call.
DELIVERY_ID_KEY = "notifyhub/deliveryId"

_SESSION = "apps.connectors.client.session"


async def call_tool(
    connector: Connector, name: str, arguments: Mapping[str, Any], delivery_id: str, outbound: Outbound
) -> Answer:
    """Try once to call the tool that the connector knows as `name`. This never raises."""
    # On the loop, loading the SDK would hold up every other send.
    session = await asyncio.to_thread(import_module, _SESSION)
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
    said = redacted("\n".join(part.text for part in result.content if part.type == "text"), connector)
    return TryAgain(said or "The tool failed and gave no reason.") if result.is_error else Delivered(said)


def list_tools(connector: Connector) -> list[dict[str, Any]]:
    """Each tool's `name`, `description` and `input_schema`. Blocks, and raises `ConnectorError`."""
    return asyncio.run(_alone(connector, all_tools))


def read_resource(connector: Connector, uri: str) -> str:
    """The resource's text. Blocks, and raises `ConnectorError`."""
    result = asyncio.run(_alone(connector, lambda client: client.read_resource(uri)))
    for part in result.contents:
        if hasattr(part, "text"):
            return str(part.text)
    raise ConnectorError("The connector's answer holds no text.")


async def _alone(connector: Connector, work: "Callable[[Client], Awaitable[T]]") -> T:
    from apps.connectors.client.session import in_session

    async with Outbound() as outbound:
        return await in_session(connector, outbound, READ_SECONDS, work)
