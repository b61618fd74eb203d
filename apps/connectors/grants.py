"""Who may use a connector's tools, and who decides that."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict, TypeVar

from django.db import transaction
from django.db.models import Prefetch

from apps.base.errors import Forbidden, Invalid, NotFound
from apps.connectors.models import Connector, Grant
from apps.connectors.tools import full_name, own_name
from apps.workspaces import access, audit
from apps.workspaces.access import Actor
from apps.workspaces.models import Person, Role
from apps.workspaces.settings_version import settings_changed

T = TypeVar("T")


class GrantData(TypedDict):
    """A grant as the API and the forms give it, with names in place of ids."""

    # As `<connector>__<tool>`.
    tool: str
    roles: list[str]
    teams: list[str]
    people: list[str]


def may_grant(actor: Actor, connector: Connector) -> bool:
    """Only the workspace's owners, the admin who installed the connector and the system itself may."""
    if not isinstance(actor, Person):
        return True
    member = access.membership(actor, connector.workspace.slug)
    return member.role == Role.OWNER or (member.is_admin and actor.pk == connector.installer_id)


def require_granter(actor: Actor, connector: Connector, to: str) -> None:
    """`to` ends the sentence of the refusal, as in "grant its tools"."""
    if not may_grant(actor, connector):
        raise Forbidden(f"Only the admin who installed {connector.name} and the workspace's owners may {to}.")


def lock(connector: Connector) -> None:
    """Lock the workspace and the connector, and reload it, so that saving cannot undo another's change."""
    access.lock(connector.workspace)
    try:
        connector.refresh_from_db(from_queryset=Connector.objects.select_for_update(no_key=True))
    except Connector.DoesNotExist:
        raise no_such_connector() from None


def no_such_connector() -> NotFound:
    return NotFound("The workspace has no connector of this name. Its list of connectors gives the names.")


def grants_of(connector: Connector) -> list[GrantData]:
    """The grants of the tools that the connector currently lists, in the form that `replace_grants` takes."""
    members = Prefetch("people", Person.objects.filter(memberships__workspace=connector.workspace_id))
    grants = connector.grants.filter(tool__in=connector.tool_names).prefetch_related("teams", members)
    return [
        GrantData(
            tool=full_name(connector.name, grant.tool),
            roles=grant.roles,
            teams=sorted(team.name for team in grant.teams.all()),
            people=sorted(person.username for person in grant.people.all()),
        )
        for grant in sorted(grants, key=lambda grant: grant.tool)
    ]


@transaction.atomic
def replace_grants(
    actor: Actor, connector: Connector, grants: Sequence[Mapping[str, Any]]
) -> list[GrantData]:
    """Replace all of the connector's grants.

    A tool that is left out is granted to nobody. A tool that is named twice gets both grants.
    """
    lock(connector)
    require_granter(actor, connector, "grant its tools")
    wanted, before = _parse_grants(connector, grants), grants_of(connector)
    connector.grants.all().delete()
    _store(connector, wanted)
    after = grants_of(connector)
    if changes := audit.difference(_by_tool(before), dict.fromkeys(_by_tool(before)) | _by_tool(after)):
        audit.record(actor, connector.workspace, "connector.grant", connector.name, changes)
    settings_changed(connector.workspace)
    return after


def grant_to_installer(connector: Connector, tools: Iterable[str]) -> None:
    """Grant newly listed tools to the connector's installer.

    A tool that the server once listed, dropped and now lists again keeps the grant that it had.
    """
    if connector.installer_id is not None:
        new = set(tools).difference(connector.grants.values_list("tool", flat=True))
        _store(
            connector,
            {tool: {"roles": set(), "teams": set(), "people": {connector.installer_id}} for tool in new},
        )


# For example {"add_task": {"roles": {"admin"}, "teams": {3}, "people": {7}}}, where the numbers are ids.
_HoldersByTool = dict[str, dict[str, set[Any]]]


def _parse_grants(connector: Connector, grants: Sequence[Mapping[str, Any]]) -> _HoldersByTool:
    workspace, tools = connector.workspace, set(connector.tool_names)
    members = workspace.members.values_list("person", "person__username", "person__email")
    known: dict[str, dict[str, Any]] = {
        "roles": {role: role for role in Role.values},
        "teams": {name.lower(): pk for name, pk in workspace.teams.values_list("name", "pk")},
        "people": {name.lower(): pk for pk, *names in members for name in names if name},
    }
    wanted: _HoldersByTool = {}
    for index, grant in enumerate(grants):
        tool = own_name(connector, grant["tool"], tools, f"grants.{index}.tool")
        holders = wanted.setdefault(tool, {kind: set() for kind in known})
        for kind, choices in known.items():
            holders[kind] |= {_look_up(name, choices, kind, index) for name in grant.get(kind, ())}
    return {tool: holders for tool, holders in wanted.items() if any(holders.values())}


def _look_up(name: str, choices: Mapping[str, T], kind: str, index: int) -> T:
    try:
        return choices[name.strip().lower()]
    except KeyError:
        advice = f"Use {', '.join(choices)}." if kind == "roles" else "Check the spelling."
        detail = f"{name[:100]!r} is not among the workspace's {kind}. {advice}"
        raise Invalid(detail, attr=f"grants.{index}.{kind}") from None


def _store(connector: Connector, wanted: _HoldersByTool) -> None:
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


def _by_tool(grants: list[GrantData]) -> dict[str, Any]:
    return {
        grant["tool"]: {kind: names for kind, names in grant.items() if kind != "tool"} for grant in grants
    }
