"""Routes, ceilings and automations, made through their services."""

from apps.connectors.models import Connector
from apps.routing.automations import create_automation
from apps.routing.policy import POST
from apps.routing.routes import routes_of, save_routes
from apps.routing.sources import set_ceiling
from apps.workspaces.access import System
from apps.workspaces.settings_version import settings_changed


def to_tool(tool, /, **given):
    return {"kind": "tool", "tool": tool, "input": given}


def to_channel(channel, **given):
    return to_tool(POST, channel=str(channel), **given)


def to_agent(automation):
    return {"kind": "agent", "automation": str(automation.pk)}


def a_route(*targets, **match):
    return {"match": match, "deliver": list(targets)}


def add_route(author, workspace, *targets, **match):
    """Like any save, this makes `author` the author of the earlier routes too."""
    return save_routes(author, workspace, [*routes_of(workspace), a_route(*targets, **match)])[-1]


def raise_ceiling(workspace, source="api", level="urgent"):
    set_ceiling(System.COMMAND_LINE, workspace, source, level)


def add_automation(owner, workspace, name="Triage", channel=None, tool=None, **fields):
    """Its runner is `channel` (a webhook or its name), or `tool` with `input`."""
    runner = {"tool": tool, "input": fields.pop("input", {})} if tool else {"channel": str(channel)}
    return create_automation(owner, workspace, name=name, runner=runner, **fields)


def list_tools(workspace, *tools, granted_to=(), name="crm", **fields):
    """A connector with no server behind it, for tests that call none of its tools."""
    connector = Connector.objects.create(
        workspace=workspace, name=name, tools=[{"name": tool} for tool in tools], **fields
    )
    for tool in tools:
        connector.grants.create(tool=tool).people.set(granted_to)
    settings_changed(workspace)
    return connector
