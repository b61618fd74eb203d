"""A connector's tools, from all pages of its list."""

import json
import re
from typing import TYPE_CHECKING, Any

from apps.connectors.client.errors import ConnectorError

if TYPE_CHECKING:
    from mcp import Client
    from mcp_types import Tool

MAX_PAGES = 100
MAX_TOOLS = 500
MAX_NAME_LENGTH = 200
MAX_DESCRIPTION_LENGTH = 2000

# In JSON text, the escape of a NUL, which PostgreSQL cannot store.
_NUL = re.compile(r"(?<!\\)((?:\\\\)*)\\u0000")


async def all_tools(client: "Client") -> list[dict[str, Any]]:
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
    if not (0 < len(tool.name) <= MAX_NAME_LENGTH and tool.name.isprintable()):
        raise ConnectorError(
            f"The connector lists a tool whose name is not 1 to {MAX_NAME_LENGTH} printable characters."
        )
    description = (tool.description or "")[:MAX_DESCRIPTION_LENGTH]
    text = json.dumps({"name": tool.name, "description": description, "input_schema": tool.input_schema})
    # No database stores NaN or Infinity as JSON either.
    return dict(json.loads(_NUL.sub(r"\1", text), parse_constant=lambda _: None))
