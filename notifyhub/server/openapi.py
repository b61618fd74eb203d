"""The OpenAPI description of the routes that have no serializer to be described by."""

from typing import Any

_REFUSED = {"application/json": {"schema": {"$ref": "#/components/schemas/Errors"}}}
_OBJECT = {"application/json": {"schema": {"type": "object"}}}
_KEY: list[dict[str, list[str]]] = [{"bearer": []}, {"basic": []}]


def _text(media_type: str) -> dict[str, Any]:
    return {media_type: {"schema": {"type": "string"}}}


def _operation(name: str, summary: str, content: dict[str, Any], **more: Any) -> dict[str, Any]:
    responses = {
        "200": {"description": "", "content": content},
        "4XX": {"description": "Refused.", "content": _REFUSED},
        "503": {"description": "Busy, or the database is out of reach.", "content": _REFUSED},
    }
    return {"operationId": name, "summary": summary, "tags": ["server"], "responses": responses, **more}


def _get(name: str, summary: str, content: dict[str, Any], **more: Any) -> dict[str, Any]:
    return {"get": _operation(name, summary, content, **more)}


_mcp = _operation("mcp", "The MCP server, over streamable HTTP", _OBJECT, security=_KEY)
_mcp["requestBody"] = {"description": "One JSON-RPC message.", "required": True, "content": _OBJECT}
_mcp["responses"] |= {
    "202": {"description": "A notification was taken."},
    "4XX": {"description": "Refused, in the API's shape or as a JSON-RPC error.", "content": _OBJECT},
}

PATHS = {
    "/healthz": _get("healthz", "Whether the process is alive", _OBJECT),
    "/readyz": _get("readyz", "Whether events can be accepted", _OBJECT),
    "/metrics": _get("metrics", "Metrics for Prometheus. Operators only", _text("text/plain"), security=_KEY),
    "/live": _get("live", "A nudge whenever your inbox changes", _text("text/event-stream"), security=_KEY),
    "/mcp": {"post": _mcp},
}
