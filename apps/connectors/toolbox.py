"""A workspace's installed tools and who may use them, as plain values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from apps.connectors.models import Connector, Grant
from apps.connectors.reach import widens_reach
from apps.events.reasons import Reason
from apps.workspaces.directory import Recipient

SEPARATOR = "__"


@dataclass(frozen=True, slots=True)
class Tool:
    connector_id: int
    connector: str
    # As its connector knows it.
    own_name: str
    description: str = ""
    input_schema: Mapping[str, Any] = field(default_factory=dict)
    attended_only: bool = False
    roles: frozenset[str] = frozenset()
    teams: frozenset[str] = frozenset()
    people: frozenset[int] = frozenset()

    @property
    def name(self) -> str:
        return full_name(self.connector, self.own_name)

    def bars(self, person: Recipient) -> Reason | None:
        """Why it may not be called in this person's name while they are away."""
        if self.attended_only:
            return Reason.ATTENDED_ONLY
        granted = person.role in self.roles or person.id in self.people or person.teams & self.teams
        return None if granted else Reason.NO_GRANT


def full_name(connector: str, tool: str) -> str:
    return f"{connector}{SEPARATOR}{tool}"


def tools_of(connector: Connector) -> list[Tool]:
    """Without their grants, and so without a query."""
    return [_tool(connector, listed, None) for listed in connector.tools]


def load_tools(workspace_id: int) -> dict[str, Tool]:
    """By `<connector>__<tool>`."""
    stored = Grant.objects.filter(connector__workspace=workspace_id).prefetch_related("teams", "people")
    grants = {(grant.connector_id, grant.tool): grant for grant in stored}
    connectors = Connector.objects.filter(workspace=workspace_id).defer("url", "headers").order_by("name")
    tools = (
        _tool(connector, listed, grants.get((connector.pk, listed["name"])))
        for connector in connectors
        for listed in connector.tools
    )
    return {tool.name: tool for tool in tools}


def _tool(connector: Connector, listed: Mapping[str, Any], grant: Grant | None) -> Tool:
    name = listed["name"]
    return Tool(
        connector.pk,
        connector.name,
        name,
        listed.get("description", ""),
        listed.get("input_schema", {}),
        attended_only=name in connector.attended_only or widens_reach(connector.name, name),
        roles=frozenset(grant.roles if grant else ()),
        teams=frozenset(team.name for team in grant.teams.all()) if grant else frozenset(),
        people=frozenset(person.pk for person in grant.people.all()) if grant else frozenset(),
    )
