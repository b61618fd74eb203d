"""One short session with a connector, in whichever version of the protocol it speaks."""

import logging
import traceback
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from importlib.metadata import version
from typing import TypeVar

import anyio
import httpx2
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp_types import PARSE_ERROR, Implementation
from pydantic import ValidationError

from apps.connectors.client.errors import ConnectorError
from apps.connectors.client.redaction import redacted
from apps.connectors.client.transport import STAND_IN_URL, GuardedTransport
from apps.connectors.models import Connector
from apps.delivery.guard import Outbound

T = TypeVar("T")

logger = logging.getLogger(__name__)

# These write out what a server said, which may echo its secrets, and as often as the server likes.
for _name in ("client", "httpx2", "mcp.client", "mcp.shared"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)

_NOTIFYHUB = Implementation(name="notifyhub", version=version("notifyhub"))
_NOT_MCP = "The answer is not valid MCP. Check that the URL is the server's streamable HTTP endpoint."
_ADVICE: dict[int | None, str] = {
    HTTPStatus.UNAUTHORIZED: "Check its headers.",
    HTTPStatus.FORBIDDEN: "Check its headers.",
    HTTPStatus.NOT_FOUND: "Check the URL's path.",
    HTTPStatus.METHOD_NOT_ALLOWED: "Check that the URL is the server's streamable HTTP endpoint.",
}


async def in_session(
    connector: Connector, outbound: Outbound, seconds: float, work: Callable[[Client], Awaitable[T]]
) -> T:
    """What `work` returns. Raises only `ConnectorError`."""
    transport = GuardedTransport(connector, outbound)
    # Once there is a result it counts, however the session ends: a tool that has run must not run again.
    results: list[T] = []
    try:
        with anyio.fail_after(seconds):
            async with (
                httpx2.AsyncClient(transport=transport, trust_env=False) as http,
                _client(http) as client,
            ):
                results.append(await work(client))
    except Exception as error:
        if not results:
            trouble = transport.trouble or _explain(_first(error), connector, transport.status, seconds)
            trouble.pause_seconds = transport.pause_seconds
            raise trouble from None
    return results[0]


def _client(http: httpx2.AsyncClient) -> Client:
    streams = streamable_http_client(STAND_IN_URL, http_client=http, max_sse_event_size=None)
    # Checking a result would list the tools at each call, and run the server's own patterns on our loop.
    return Client(streams, client_info=_NOTIFYHUB, cache=None, validate_tool_results=False)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _explain(
    error: BaseException, connector: Connector, status: int | None, seconds: float
) -> ConnectorError:
    match error:
        case ConnectorError():
            return error
        case TimeoutError():
            return ConnectorError(f"No answer within {seconds:g} s.", unreachable=True)
        case MCPError():
            return _explain_answer(error, connector, status or HTTPStatus.OK)
        case ValidationError():
            return ConnectorError(_NOT_MCP)
        case _:
            # The error's own text may quote the server, so only its type and its place are logged.
            fault, place = type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
            logger.warning("%s in a session with connector %s\n%s", fault, connector.pk, place)
            return ConnectorError(f"notifyhub could not use the connector's answer ({fault}).")


def _explain_answer(error: MCPError, connector: Connector, status: int) -> ConnectorError:
    said = redacted(error.message, connector)
    if status >= HTTPStatus.BAD_REQUEST:
        detail = f"The connector answered HTTP {status}: {said.rstrip('.')}. {_ADVICE.get(status, '')}"
        return ConnectorError(detail.strip(), unreachable=status >= HTTPStatus.BAD_GATEWAY)
    if error.code == PARSE_ERROR or error.message.startswith("Unexpected content type"):
        return ConnectorError(_NOT_MCP)
    return ConnectorError(f"The connector answered with an error: {said}")
