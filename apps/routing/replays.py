"""Replaying the lines that routes or an automation could not deliver."""

from collections.abc import Mapping
from copy import copy
from functools import cache
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.base.deadlocks import retry_on_deadlock
from apps.base.errors import Conflict
from apps.connectors.models import Connector
from apps.connectors.tools import full_name
from apps.delivery import ledger
from apps.delivery.models import Line
from apps.delivery.models.line import automation_lane, channel_lane, connector_lane, end_of_lane
from apps.delivery.replay import send_again
from apps.delivery.replay.plan import ReplayPlan, plan_replay
from apps.delivery.replay.verdicts import Case, ChannelStates, Obstacle, Resend
from apps.events.params import LineParams, params_of
from apps.events.planning import Policy
from apps.events.reasons import Reason
from apps.routing import rights
from apps.routing.models import Automation
from apps.routing.policy import POST, RouteFact, Routing
from apps.routing.runs import runs_this_hour
from apps.routing.warnings import advice, runner_warning
from apps.workspaces import access, audit
from apps.workspaces.directory import Directory
from apps.workspaces.models import Workspace

_Target = Mapping[str, Any]
_ROUTE_IS_OFF = Obstacle(
    Reason.ROUTE_DISABLED.value, "The route is off, since its author left. Save the routes, then replay."
)
_NOBODY_TO_ACT = Obstacle(
    Reason.AUTHOR_GONE.value,
    "No route has this target any more, and the admin who saved it has left or is no longer an admin.",
    lasting=True,
)
_LASTING = (Reason.AUTOMATION_GONE, Reason.AUTOMATION_DECLINED, Reason.ATTENDED_ONLY)


@retry_on_deadlock
@transaction.atomic
def replay_automation(actor: access.Actor, automation: Automation) -> int:
    """Replay what the automation missed, and return the number of lines.

    Lines that have ended go in a new run. A run that is waiting for a retry is tried at once.
    """
    access.require_admin(actor, automation.workspace)
    access.lock(automation.workspace)
    if not Automation.objects.filter(pk=automation.pk, enabled=True).exists():
        raise Conflict(
            "The automation is turned off. Replay once it is on.", code=Reason.AUTOMATION_OFF.value
        )
    if replayed := send_again(_lines_of(automation)):
        audit.record(
            actor, automation.workspace, "automation.replay", automation.name, {"replayed": replayed}
        )
    return replayed


def plan_automation_replay(automation: Automation, *, once_on: bool = False) -> ReplayPlan:
    """What `replay_automation` would send now or, with `once_on`, after the automation is turned on."""
    return plan_replay(_lines_of(automation), once_on=automation_lane(automation.pk) if once_on else "")


@retry_on_deadlock
@transaction.atomic
def replay_routes(actor: access.Actor, workspace: Workspace) -> int:
    """Replay what any of the workspace's routes missed, and return the number of lines."""
    access.require_admin(actor, workspace)
    access.lock(workspace)
    if replayed := send_again(_routed(workspace.pk)):
        audit.record(actor, workspace, "routes.replay", "routes", {"replayed": replayed})
    return replayed


def plan_route_replay(workspace: Workspace) -> ReplayPlan:
    return plan_replay(_routed(workspace.pk))


def lanes_of_runners(lane: str, **_: Any) -> list[str]:
    """Return the lanes of the automations whose runner is this lane's channel, or a tool of its connector."""
    kind, pk = end_of_lane(lane)
    automations = Automation.objects.none()
    if kind == "channel":
        automations = Automation.objects.filter(channel=pk)
    elif kind == "connector" and (
        connector := Connector.objects.filter(pk=pk).only("workspace", "name").first()
    ):
        automations = Automation.objects.filter(
            workspace=connector.workspace_id, tool__startswith=full_name(connector.name, "")
        )
    return [automation_lane(one) for one in automations.values_list("pk", flat=True)]


def _routed(workspace_id: int) -> QuerySet[Line]:
    return Line.objects.filter(workspace=workspace_id, policy=Policy.ROUTE)


def _lines_of(automation: Automation) -> QuerySet[Line]:
    return _routed(automation.workspace_id).filter(ledger.in_lanes([automation_lane(automation.pk)]))


class RouteCheck:
    """Decides whose rights a route's line is replayed with, and where it goes.

    A line goes with the rights of the route's current author, but only to a target that this author saved.
    If no route has the target any more, the line keeps its original author.

    For example, Ada routes events to a tool that she has no grant for, so the calls are refused. She removes
    that target, and later Ben, who has the grant, saves the routes. A replay must not make her calls as Ben.
    """

    def __init__(self, routing: Routing, people: Directory, channels: ChannelStates) -> None:
        self._routing, self._people, self._channels = routing, people, channels
        self._runs = cache(lambda automation: runs_this_hour(automation, timezone.now()))

    def verdict_on(self, case: Case) -> Resend | Obstacle:
        params = params_of(case.line)
        own = _target_of(case)
        route, target = self._current_route_and_target(case, own)
        if route and route.disabled:
            return _ROUTE_IS_OFF
        author_id = route.author_id if route else params["author"]
        if reason := rights.author_barred(self._people.get(author_id)):
            detail = f"{reason.label} Save the routes, so that they act as you, then replay."
            return Obstacle(reason.value, detail) if route else _NOBODY_TO_ACT
        if target["kind"] == "agent":
            keeps_run = case.keeps_run and "run" in params and (target, author_id) == (own, params["author"])
            return self._to_automation(case, target["automation"], author_id, keeps_run)
        changes = {"params": LineParams(author=author_id, tool=target["tool"], input=target["input"])}
        if target["tool"] == POST:
            channel_id = case.line.channel_id
            return self._channels.closed(channel_id) or Resend((channel_lane(channel_id or 0),), changes)
        return self._tool_obstacle(target["tool"], author_id) or Resend(
            (connector_lane(self._routing.tools[target["tool"]].connector_id),), changes
        )

    def _current_route_and_target(self, case: Case, own: _Target) -> tuple[RouteFact | None, _Target]:
        """Find the line's current route and the target to use. With no route, the line keeps its target."""
        routes = self._routing.routes
        same_id = next((route for route in routes if route.id == case.line.policy_id), None)
        # Saving the list without ids makes new routes, so fall back on routes with the same match.
        for route in [same_id] if same_id else [route for route in routes if route.name == case.line.name]:
            alike = [target for target in route.deliver if target.get("tool") == own.get("tool")]
            # Every admin may post to every channel, so a post gains no rights from another author.
            if own in alike or own.get("tool") == POST:
                return route, own
            if case.alone and len(alike) == 1 and not self._author_owns_automation(own, route):
                # The tool's input was corrected, or another automation has replaced the line's.
                return route, alike[0]
        return None, own

    def _author_owns_automation(self, target: _Target, route: RouteFact) -> bool:
        """Whether the route's current author owns the target's automation.

        If so, the line can still go to that automation, and is not moved to the one that the route names.
        """
        automation = self._routing.automations.get(target.get("automation", ""))
        return automation is not None and automation.owner_id == route.author_id

    def _to_automation(self, case: Case, key: str, author_id: int, keeps_run: bool) -> Resend | Obstacle:
        lane = automation_lane(key)
        stored = automation = self._routing.automations.get(key)
        if stored and lane == self._channels.once_on:
            automation = copy(stored)
            automation.enabled = True
        event = None if keeps_run else case.line.event
        reason = rights.automation_barred(self._people.get(author_id), automation, event)
        if reason or automation is None:
            return _obstacle(reason or Reason.AUTOMATION_GONE, str(automation))
        if obstacle := self._runner_obstacle(automation, author_id):
            return obstacle
        if keeps_run:
            return Resend((lane,))
        # A tripped automation's runs are counted from zero once it is turned on, so they do not matter here.
        if not automation.tripped_at and self._runs(automation) >= automation.max_runs_per_hour:
            detail = f"{automation} has used its runs for this hour. Replay later, or allow it more."
            return Obstacle(Reason.RUN_CEILING.value, detail)
        return Resend(
            (lane,), {"params": LineParams(author=author_id), "channel_name": automation.name}, batches=True
        )

    def _runner_obstacle(self, automation: Automation, author_id: int) -> Obstacle | None:
        if automation.tool:
            return self._tool_obstacle(automation.tool, author_id)
        if automation.channel_id is None:
            return Obstacle(Reason.CHANNEL_GONE.value, runner_warning(automation, Reason.CHANNEL_GONE))
        return self._channels.closed(automation.channel_id)

    def _tool_obstacle(self, name: str, author_id: int) -> Obstacle | None:
        reason = rights.tool_barred(self._people.get(author_id), self._routing.tools.get(name))
        return _obstacle(reason, name) if reason else None


def _target_of(case: Case) -> _Target:
    """Rebuild the line's target in the form that a route's `deliver` list uses."""
    params = params_of(case.line)
    if "tool" in params:
        return {"kind": "tool", "tool": params["tool"], "input": params["input"]}
    return {"kind": "agent", "automation": str(params.get("automation") or end_of_lane(case.lane)[1])}


def _obstacle(reason: Reason, name: str) -> Obstacle:
    return Obstacle(reason.value, advice(reason, name), lasting=reason in _LASTING)
