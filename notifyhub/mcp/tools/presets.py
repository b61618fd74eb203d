"""The tools that manage presets."""

from apps.presets.definitions import LONGEST_ROUTE, MOST_PATTERNS, MOST_TARGETS
from notifyhub.mcp.api import Call
from notifyhub.mcp.tools.tool import Arguments, Effect, several, text, tool

_PRESETS = "/api/notifications/presets"

_NAME = text("The preset's exact name, as preset_list gives it.")
_SHOWN_FOR = text("The profile whose switch `enabled` shows. The default is `default`.")
_SWITCHED_FOR = text("The profile whose events it concerns. The default is `default`.")
_EVENTS = several(
    "Event names or patterns. A pattern is a prefix with a dot in it and one final *, as in `task.run_*`.",
    {"type": "string"},
    MOST_PATTERNS,
    minItems=1,
)
_FILTER = text(
    "Which of those events are sent; empty means all. Fields: severity, workspace, agent, event_type, "
    "provider, task, run. Operators: = != >= > <= <, joined by AND, OR and parentheses. Values are bare or "
    'quoted. Example: severity >= attention AND (workspace = acme OR agent = "night shift")'
)
_TARGET = {
    "type": "object",
    "properties": {
        "bridge_id": text("The name of a bridge, which is a team channel of the Global workspace."),
        "canonical_route": text(
            "Passed to the bridge as it is, such as `channel:ops`. For an email list, the address.",
            maxLength=LONGEST_ROUTE,
        ),
    },
    "required": ["bridge_id", "canonical_route"],
    "additionalProperties": False,
}
_TARGETS = several("Where to send, in this order. Without any, nothing is sent.", _TARGET, MOST_TARGETS)


@tool("List presets", Effect.READS, profile=_SHOWN_FOR)
def preset_list(arguments: Arguments) -> Call:
    """List all presets, as {presets, total}. A preset sends the matching events of every workspace to
    its targets. Operators only."""
    return Call("GET", _PRESETS, arguments.query("profile"))


@tool("Show a preset", Effect.READS, "name", name=_NAME, profile=_SHOWN_FOR)
def preset_show(arguments: Arguments) -> Call:
    """Show one preset, as {preset}: its events, filter and targets, whether it is enabled for a profile,
    and whether it is built in. Operators only."""
    return Call("GET", _path(arguments), arguments.query("profile"))


@tool(
    "Create a preset",
    Effect.CHANGES,
    "name",
    "events",
    name=text("A name that no preset has: up to 100 letters, digits, spaces and . : - _"),
    events=_EVENTS,
    filter=_FILTER,
    targets=_TARGETS,
    profile=_SHOWN_FOR,
)
def preset_create(arguments: Arguments) -> Call:
    """Create a preset, which is at once enabled for every profile. It fires only for events that Global's
    catalog lists as notifying and that are not personal. Answers {preset}. Operators only."""
    return Call("POST", _PRESETS, arguments.query("profile"), arguments.rest())


@tool(
    "Change a preset",
    Effect.OVERWRITES,
    "name",
    name=_NAME,
    new_name=text("Renames it. A built-in preset keeps its name."),
    events=_EVENTS,
    filter=_FILTER,
    targets=_TARGETS,
    profile=_SHOWN_FOR,
)
def preset_update(arguments: Arguments) -> Call:
    """Change the fields that you give, for all profiles, and keep the others. A list is replaced whole:
    to add a target, read them with preset_show and send them all. Answers {preset}. Operators only."""
    path, query = _path(arguments), arguments.query("profile")
    changes = arguments.rest()
    if "new_name" in changes:
        changes["name"] = changes.pop("new_name")
    return Call("PATCH", path, query, changes)


@tool("Enable a preset", Effect.CHANGES, "name", name=_NAME, profile=_SWITCHED_FOR)
def preset_enable(arguments: Arguments) -> Call:
    """Turn a preset on for the events of one profile. Other profiles keep their switch.
    Answers {preset}. Operators only."""
    return _switch(arguments, enabled=True)


@tool("Disable a preset", Effect.CHANGES, "name", name=_NAME, profile=_SWITCHED_FOR)
def preset_disable(arguments: Arguments) -> Call:
    """Turn a preset off for the events of one profile, and keep its definition. Other profiles keep their
    switch. Answers {preset}. Operators only."""
    return _switch(arguments, enabled=False)


@tool("Delete a preset", Effect.OVERWRITES, "name", name=_NAME)
def preset_delete(arguments: Arguments) -> Call:
    """Delete a preset for good. A built-in one cannot be deleted: use preset_disable.
    Answers {}. Operators only."""
    return Call("DELETE", _path(arguments))


def _path(arguments: Arguments) -> str:
    return f"{_PRESETS}/{arguments.segment('name')}"


def _switch(arguments: Arguments, *, enabled: bool) -> Call:
    return Call(
        "PUT", f"{_path(arguments)}/enablement", body=arguments.take("profile") | {"enabled": enabled}
    )
