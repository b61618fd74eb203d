"""A workspace's tools as plain values, from which routing decides whether a call is allowed."""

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
_READING_VERBS = {"count", "describe", "find", "get", "list", "read", "search", "show"}
_CHANGING_VERBS = {
    *("activate", "add", "author", "change", "configure", "create", "delete", "disable", "edit", "enable"),
    *("import", "install", "manage", "modify", "new", "patch", "publish", "put", "register", "remove"),
    *("replace", "save", "set", "uninstall", "update", "upload", "upsert", "write"),
}
_CONJUNCTIONS = {"and", "or"}
_PRIVILEGED_NOUNS = {"automation", "skill", "connector", OWN_SOURCE}
# The last two words of those tools of notifyhub's own MCP server that change a setting. Only the end is
# compared, because a gateway in between may add a prefix.
_OWN_SETTINGS_TOOLS = {("preset", verb) for verb in ("create", "update", "enable", "disable", "delete")}

SEPARATOR = "__"


@dataclass(frozen=True, slots=True)
class Tool:
    connector_id: int
    connector: str
    # The name that the server gives it, without the connector's prefix.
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
        """The reason why a route may not call this tool on the person's behalf, or None if it may."""
        if self.attended_only:
            return Reason.ATTENDED_ONLY
        granted = person.role in self.roles or person.id in self.people or person.teams & self.teams
        return None if granted else Reason.NO_GRANT


def full_name(connector: str, tool: str) -> str:
    return f"{connector}{SEPARATOR}{tool}"


def own_name(connector: Connector, text: str, known: Collection[str], attr: str) -> str:
    """A tool's name without the connector's prefix, which `text` may have. It must be one of `known`."""
    for name in (text.strip().removeprefix(connector.name + SEPARATOR), text.strip()):
        if name in known:
            return name
    raise Invalid(
        f"{connector.name} has no tool {text[:100]!r}. Spell it as its list of tools does.", attr=attr
    )


def tools_of(connector: Connector) -> list[Tool]:
    """The connector's tools without their grants, which needs no query."""
    return [_tool(connector, listed, None) for listed in connector.tools]


def load_tools(workspace_id: int) -> dict[str, Tool]:
    """All of a workspace's tools with their grants, by `<connector>__<tool>`."""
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
        attended_only=name in connector.attended_only or can_escalate_privileges(connector.name, name),
        roles=frozenset(grant.roles if grant else ()),
        teams=frozenset(team.name for team in grant.teams.all()) if grant else frozenset(),
        people=frozenset(person.pk for person in grant.people.all()) if grant else frozenset(),
    )


def can_escalate_privileges(connector: str, tool: str) -> bool:
    """Guess from its name whether a tool could give its caller more access than they have.

    Examples are `automations__create`, `hub__install_connector` and notifyhub's own `preset_update`. Such a
    tool counts as attended only, so no route calls it. The guess covers the usual names, and a connector's
    `attended_only` list is the sure way to name others.
    """
    words = _words(tool)
    if tuple(words[-2:]) in _OWN_SETTINGS_TOOLS:
        return True
    # A name that starts with a reading verb only reads, as `get_install_status` does, unless it goes on to a
    # second action, as `get_or_create_skill` does.
    if not _CHANGING_VERBS.intersection(words) or (
        words[0] in _READING_VERBS and not _CONJUNCTIONS.intersection(words)
    ):
        return False
    return bool(
        _PRIVILEGED_NOUNS
        & {word.removesuffix("s") for word in words + _nouns_from_connector(connector, words)}
    )


def _nouns_from_connector(connector: str, tool: list[str]) -> list[str]:
    """The words of the connector's name that may say what the tool changes.

    A plural counts, so `skills__write_file` changes skills. If the tool's name has only verbs, every word
    counts, so `skill__create` does too. But `crm-connector__add_task` changes tasks, and not connectors.
    """
    words = _words(connector)
    only_verbs = (_CHANGING_VERBS | _CONJUNCTIONS).issuperset(tool)
    return words if only_verbs else [word for word in words if word.endswith("s")]


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]
