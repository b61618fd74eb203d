"""Speaking MCP to a connector. Nothing here makes a query, and no error holds its URL or headers."""

from apps.connectors.client.calls import call_tool, list_tools, read_resource
from apps.connectors.client.errors import ConnectorError

__all__ = ["ConnectorError", "call_tool", "list_tools", "read_resource"]
