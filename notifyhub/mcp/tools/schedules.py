"""The tool that says who is on call."""

from notifyhub.mcp.api import Call
from notifyhub.mcp.tools.tool import CURSOR, LIMIT, WORKSPACE, Arguments, Effect, tool


@tool("List who is on call", Effect.READS, workspace=WORKSPACE, limit=LIMIT, cursor=CURSOR)
def oncall_list(arguments: Arguments) -> Call:
    """List a workspace's schedules. In each, `on_call` is the username of who is on call now, or null if
    nobody is. Their shift ends at `on_call_until`, and `next_on_call` follows at `next_starts_at`. Answers
    {results, next}; `next` is null on the last page."""
    return Call("GET", f"{arguments.workspace()}/schedules", arguments.page())
