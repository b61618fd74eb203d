"""A small connector: an MCP server with three tools and an outbox. Copy it to start your own.

    python examples/connector.py

Install it with the URL http://127.0.0.1:8765/mcp and the outbox crm://outbox.
docs/sending/writing-a-connector.md says more.
"""

import json
import uuid
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from mcp.server.mcpserver import MCPServer

OUTBOX = "crm://outbox"
NOTIFICATION = "ai.nimblebrain/notification"


class Outbox:
    """A list that only grows. Yours would be a table, which outlasts a restart.

    A cursor is the list's id and a position in it. A position alone would not do: after a restart the list is
    empty, and a reader that had come to position 40 would pass over the next 40 events without knowing it.
    """

    def __init__(self) -> None:
        self.id = uuid.uuid4().hex
        self.events: list[dict[str, Any]] = []

    def emit(self, name: str, data: dict[str, Any] | None = None, **shown: Any) -> dict[str, Any]:
        """`shown` is what people see: level, title, subject, body and link={"resource": ...}."""
        event = {
            "eventId": str(uuid.uuid4()),
            "name": name,
            "timestamp": datetime.now(UTC).isoformat(),
            "data": data or {},
            "_meta": {NOTIFICATION: shown},
        }
        self.events.append(event)
        return event

    def page(self, cursor: str | None, max_events: int, max_age: timedelta) -> dict[str, Any]:
        # The first read has no cursor. It gets no events, only the place to go on from.
        list_id, _, position = (cursor or self.cursor_at(len(self.events))).partition(":")
        # Another list's reader gets all of this one, and is told that it may have missed some of the other.
        is_foreign = list_id != self.id
        start = 0 if is_foreign else int(position)
        events = self.events[start : start + max_events]
        oldest = datetime.now(UTC) - max_age
        fresh = [event for event in events if datetime.fromisoformat(event["timestamp"]) >= oldest]
        end = start + len(events)
        return {
            "events": fresh,
            "cursor": self.cursor_at(end),
            "hasMore": end < len(self.events),
            "truncated": is_foreign or len(fresh) < len(events),
        }

    def cursor_at(self, position: int) -> str:
        return f"{self.id}:{position}"


def build(outbox: Outbox) -> MCPServer:
    server = MCPServer("crm", log_level="WARNING")

    @server.tool()
    def create_task(
        title: str, notes: str = "", priority: Literal["low", "normal", "high"] = "normal"
    ) -> str:
        """Add a task to the sales team's list."""
        return f"Added the {priority} task “{title}”."

    @server.tool()
    def start_agent(prompt: str = "", items: list[dict[str, Any]] | None = None) -> str:
        """Have the account agent work through a batch of items."""
        return f"The agent has started on {len(items or [])} items."

    @server.tool()
    def close_deal(customer: str) -> str:
        """Mark a deal as won, which the outbox then reports."""
        outbox.emit("deal.won", level="attention", title=f"{customer} signed", subject=customer)
        return f"Closed the deal with {customer}."

    @server.resource(OUTBOX + "{?cursor,maxEvents,maxAgeMs}", mime_type="application/json")
    def read_outbox(cursor: str | None = None, maxEvents: int = 100, maxAgeMs: int = 86_400_000) -> str:  # noqa: N803
        """What has happened since the cursor."""
        return json.dumps(outbox.page(cursor, maxEvents, timedelta(milliseconds=maxAgeMs)))

    return server


if __name__ == "__main__":
    build(Outbox()).run("streamable-http", port=8765)
