"""Who may use a connector's tools, and who decides that."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict, TypeVar

from django.db import transaction
from django.db.models import Prefetch

from apps.base.errors import Forbidden, Invalid, NotFound
from apps.connectors.models import Connector, Grant
from apps.connectors.toolbox import full_name, own_name
from apps.workspaces import access, audit
from apps.workspaces.access import Actor
from apps.workspaces.models import Person, Role
from apps.workspaces.settings_version import settings_changed

T = TypeVar("T")


class Granted(TypedDict):
    # As `<connector>__<tool>`.
    tool: str
    roles: list[str]
    teams: list[str]
    people: list[str]


def may_grant(actor: Actor, connector: Connector) -> bool:
    if not isinstance(actor, Person):
        return True
    member = access.membership(actor, connector.workspace.slug)
    return member.role == Role.OWNER or (member.is_admin and actor.pk == connector.installer_id)


def require_granter(actor: Actor, connector: Connector, to: str) -> None:
    if not may_grant(actor, connector):
        raise Forbidden(f"Only the admin who installed {connector.name} and the workspace's owners may {to}.")


def lock(connector: Connector) -> None:
    """Read the connector again and hold its row, so that no change made meanwhile is undone."""
    try:
        connector.refresh_from_db(from_queryset=Connector.objects.select_for_update(no_key=True))
    except Connector.DoesNotExist:
        raise no_such_connector() from None


def no_such_connector() -> NotFound:
    return NotFound("The workspace has no connector of this name. Its list of connectors gives the names.")


def grants_of(connector: Connector) -> list[Granted]:
    """The grants of the tools that it lists today, in the form that `replace_grants` takes."""
    members = Prefetch("people", Person.objects.filter(memberships__workspace=connector.workspace_id))
    grants = connector.grants.filter(tool__in=connector.tool_names).prefetch_related("teams", members)
    return [
        Granted(
            tool=full_name(connector.name, grant.tool),
            roles=grant.roles,
            teams=sorted(team.name for team in grant.teams.all()),
            people=sorted(person.username for person in grant.people.all()),
        )
        for grant in sorted(grants, key=lambda grant: grant.tool)
    ]


@transaction.atomic
def replace_grants(actor: Actor, connector: Connector, grants: Sequence[Mapping[str, Any]]) -> list[Granted]:
    """A tool that is left out is granted to nobody. One that is named twice gets both grants."""
    lock(connector)
    require_granter(actor, connector, "grant its tools")
    wanted, before = _read(connector, grants), grants_of(connector)
    connector.grants.all().delete()
    _add(connector, wanted)
    after = grants_of(connector)
    if changes := audit.difference(_by_tool(before), dict.fromkeys(_by_tool(before)) | _by_tool(after)):
        audit.record(actor, connector.workspace, "connector.grant", connector.name, changes)
    settings_changed(connector.workspace)
    return after


def grant_to_installer(connector: Connector, tools: Iterable[str]) -> None:
    """For tools that are new. One that was away for a while keeps the grant that it had."""
    if connector.installer_id is not None:
        new = set(tools).difference(connector.grants.values_list("tool", flat=True))
        _add(
            connector,
            {tool: {"roles": set(), "teams": set(), "people": {connector.installer_id}} for tool in new},
        )


# By tool, then by `roles`, `teams` or `people`. The last two hold ids.
_Wanted = dict[str, dict[str, set[Any]]]


def _read(connector: Connector, grants: Sequence[Mapping[str, Any]]) -> _Wanted:
    workspace, tools = connector.workspace, set(connector.tool_names)
    members = workspace.members.values_list("person", "person__username", "person__email")
    known: dict[str, dict[str, Any]] = {
        "roles": {role: role for role in Role.values},
        "teams": {name.lower(): pk for name, pk in workspace.teams.values_list("name", "pk")},
        "people": {name.lower(): pk for pk, *names in members for name in names if name},
    }
    wanted: _Wanted = {}
    for index, grant in enumerate(grants):
        tool = own_name(connector, grant["tool"], tools, f"grants.{index}.tool")
        holders = wanted.setdefault(tool, {kind: set() for kind in known})
        for kind, choices in known.items():
            holders[kind] |= {_find(name, choices, kind, index) for name in grant.get(kind, ())}
    return {tool: holders for tool, holders in wanted.items() if any(holders.values())}


def _find(name: str, choices: Mapping[str, T], kind: str, index: int) -> T:
    try:
        return choices[name.strip().lower()]
    except KeyError:
        advice = f"Use {', '.join(choices)}." if kind == "roles" else "Check the spelling."
        detail = f"{name[:100]!r} is not among the workspace's {kind}. {advice}"
        raise Invalid(detail, attr=f"grants.{index}.{kind}") from None


def _add(connector: Connector, wanted: _Wanted) -> None:
    grants = Grant.objects.bulk_create(
        Grant(connector=connector, tool=tool, roles=sorted(holders["roles"]))
        for tool, holders in wanted.items()
    )
    teams, people = Grant.teams.through, Grant.people.through
    teams.objects.bulk_create(
        teams(grant=one, team_id=pk) for one in grants for pk in wanted[one.tool]["teams"]
    )
    people.objects.bulk_create(
        people(grant=one, person_id=pk) for one in grants for pk in wanted[one.tool]["people"]
    )


def _by_tool(grants: list[Granted]) -> dict[str, Any]:
    return {
        grant["tool"]: {kind: names for kind, names in grant.items() if kind != "tool"} for grant in grants
    }
