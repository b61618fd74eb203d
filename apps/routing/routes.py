"""A workspace's routes: one list, which is read and saved whole."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from django.db import transaction

from apps.base.api.serializers import checked
from apps.base.errors import Conflict, Invalid
from apps.connectors.toolbox import load_tools
from apps.routing.matching import describe
from apps.routing.models import Route
from apps.routing.policy import POST
from apps.routing.shape import RoutesSerializer
from apps.routing.warnings import Obstacles, RouteWarning
from apps.workspaces import access, audit
from apps.workspaces.models import Person, Workspace
from apps.workspaces.settings_version import settings_changed

Routes = Sequence[Mapping[str, Any]]


class Stale(Conflict):
    status = 412
    code = "precondition_failed"


def routes_of(workspace: Workspace) -> list[dict[str, Any]]:
    return [
        {
            "id": str(route.pk),
            "createdBy": route.author.username,
            "match": route.match,
            "deliver": route.deliver,
            "disabled": route.disabled or None,
        }
        for route in workspace.routes.select_related("author").order_by("position")
    ]


def version_of(workspace: Workspace) -> str:
    return version_of_list(routes_of(workspace))


def version_of_list(routes: Routes) -> str:
    """The version of what `routes_of` gave. A second reading might already see someone's next save."""
    return hashlib.sha256(json.dumps(routes, sort_keys=True).encode()).hexdigest()[:32]


def check_routes(workspace: Workspace, routes: Any) -> list[dict[str, Any]]:
    """The routes as they would be stored. The first fault is raised, as in `routes.2.deliver.0.input`."""
    cleaned = checked(RoutesSerializer(data={"routes": routes}))["routes"]
    tools, automations = {POST, *load_tools(workspace.pk)}, _automation_ids(workspace)
    for position, route in enumerate(cleaned):
        route["match"] = route["match"] or {}
        for index, target in enumerate(route["deliver"]):
            attr = f"routes.{position}.deliver.{index}"
            if target["kind"] == "agent":
                target["automation"] = _automation_id(automations, target["automation"], f"{attr}.automation")
            elif target["tool"] not in tools:
                raise unknown_tool(target["tool"], f"{attr}.tool")
    return list(cleaned)


def unknown_tool(name: str, attr: str) -> Invalid:
    detail = f"No connector here has the tool {name}. Name an installed one as <connector>__<tool>."
    return Invalid(detail, attr=attr, code="unknown_tool")


def warnings_for(actor: Person, workspace: Workspace, routes: Routes) -> list[RouteWarning]:
    """What would stop these checked or stored routes if `actor` saved them."""
    obstacles = Obstacles(actor, workspace)
    return [
        RouteWarning(position, str(code), detail)
        for position, route in enumerate(routes)
        for code, detail in dict.fromkeys(obstacles.of_route(route))
    ]


@transaction.atomic
def save_routes(
    actor: Person, workspace: Workspace, routes: Any, version: str | None = None
) -> list[dict[str, Any]]:
    """Replace the list, make `actor` the author of all of it, and return it as `routes_of` does."""
    access.lock(workspace)
    access.require_admin(actor, workspace)
    before = routes_of(workspace)
    if version not in (None, version_of_list(before)):
        raise Stale("The routes have changed since you read them. Read them again, and redo your change.")
    _replace(actor, workspace, check_routes(workspace, routes), {route["id"] for route in before})
    after = routes_of(workspace)
    audit.record(actor, workspace, "routes.save", "routes", _changes(before, after))
    settings_changed(workspace)
    return after


def _replace(author: Person, workspace: Workspace, routes: Routes, unclaimed: set[str]) -> None:
    """An id is kept by the first route that repeats it, and only if it was in the list."""
    for position, route in enumerate(routes):
        kept = route["id"] if route.get("id") in unclaimed else None
        unclaimed -= {kept}
        parts = {"match": route["match"], "deliver": route["deliver"]}
        Route(pk=kept, workspace=workspace, position=position, author=author, **parts).save()
    workspace.routes.filter(pk__in=unclaimed).delete()


def _changes(before: Routes, after: Routes) -> dict[str, Any]:
    """Route by route, in outline: an input can be long, and may hold what is meant for its tool alone."""
    old, new = ({route["id"]: route for route in routes} for routes in (before, after))
    return {
        f"route {pk}": {"from": _outline(old.get(pk)), "to": _outline(new.get(pk))}
        for pk in old | new
        if old.get(pk) != new.get(pk)
    }


def _outline(route: Mapping[str, Any] | None) -> str | None:
    if route is None:
        return None
    targets = ", ".join(one.get("tool") or f"automation {one['automation']}" for one in route["deliver"])
    return f"{describe(route['match'])} to {targets}, as {route['createdBy']}"


def _automation_ids(workspace: Workspace) -> dict[str, str]:
    """By name and by id. An id wins over a name that looks like one."""
    by_name = {name: str(pk) for name, pk in workspace.automations.values_list("name", "pk")}
    return by_name | {pk: pk for pk in by_name.values()}


def _automation_id(ids: Mapping[str, str], given: str, attr: str) -> str:
    if given not in ids:
        detail = f"There is no automation {given} here. Give the id or the name of one of yours."
        raise Invalid(detail, attr=attr, code="unknown_automation")
    return ids[given]
