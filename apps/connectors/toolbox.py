"""A workspace's installed tools and who may use them, as plain values."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from apps.base.errors import Invalid
from apps.connectors.models import Connector, Grant
from apps.events.reasons import Reason
from apps.workspaces.directory import Recipient
from apps.workspaces.models import OWN_SOURCE

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_READING = {"count", "describe", "find", "get", "list", "read", "search", "show"}
_CHANGING = {
    *("activate", "add", "author", "change", "configure", "create", "delete", "disable", "edit", "enable"),
    *("import", "install", "manage", "modify", "new", "patch", "publish", "put", "register", "remove"),
    *("replace", "save", "set", "uninstall", "update", "upload", "upsert", "write"),
}
_JOINING = {"and", "or"}
_POWERS = {"automation", "skill", "connector", OWN_SOURCE}
# The tools of notifyhub's own server that change a setting, under any connector's name or gateway's prefix.
_OWN_SETTINGS = {("preset", verb) for verb in ("create", "update", "enable", "disable", "delete")}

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


def own_name(connector: Connector, text: str, known: Collection[str], attr: str) -> str:
    """A tool's name as its connector knows it, from that or from `<connector>__<tool>`."""
    for name in (text.strip().removeprefix(connector.name + SEPARATOR), text.strip()):
        if name in known:
            return name
    raise Invalid(
        f"{connector.name} has no tool {text[:100]!r}. Spell it as its list of tools does.", attr=attr
    )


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


def widens_reach(connector: str, tool: str) -> bool:
    """As `automations__create`, `hub__install_connector` and notifyhub's own `preset_update` do."""
    words = _words(tool)
    if tuple(words[-2:]) in _OWN_SETTINGS:
        return True
    if not _CHANGING.intersection(words) or (words[0] in _READING and not _JOINING.intersection(words)):
        return False
    return bool(_POWERS & {word.removesuffix("s") for word in words + _subject_in(connector, words)})


def _subject_in(connector: str, tool: list[str]) -> list[str]:
    """The name says what a tool changes in `skills__write_file`, but not in `crm-connector__add_task`."""
    words = _words(connector)
    only_verbs = (_CHANGING | _JOINING).issuperset(tool)
    return words if only_verbs else [word for word in words if word.endswith("s")]


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]
