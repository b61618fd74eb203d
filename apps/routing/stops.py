"""What follows when a route's line may not go: its outcome, what is turned off, and who is told."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any

from django.db import transaction

from apps.delivery.models import Outcome
from apps.events.reasons import Reason
from apps.routing.matching import describe
from apps.routing.models import Automation, Route
from apps.routing.rights import REFUSALS
from apps.workspaces import access, audit
from apps.workspaces.access import System
from apps.workspaces.models import Workspace
from apps.workspaces.notices import announce

_SWITCHED_OFF = (Reason.AUTOMATION_OFF, Reason.CHANNEL_OFF, Reason.SUPPRESSED)


def outcome_of(reason: Reason, params: Mapping[str, Any]) -> Outcome:
    if reason in _SWITCHED_OFF and params.get("replayed"):
        return Outcome.FAILED  # Skipped, it could not be replayed once the switch is back on.
    return Outcome.REFUSED if reason in REFUSALS else Outcome.SKIPPED


@transaction.atomic
def disable_routes(route_ids: Collection[int | None], author_id: int) -> None:
    """Their author is gone. One that is off already, or that someone else has saved since, is left alone."""
    routes = Route.objects.filter(pk__in=route_ids, author=author_id, disabled="")
    if workspace := Workspace.objects.filter(routes__in=routes).first():
        access.lock(workspace)
        for route in routes.select_related("author"):
            _disable(route, workspace)


def _disable(route: Route, workspace: Workspace) -> None:
    name, why = describe(route.match), f"Its author, {route.author.username}, is no longer an active member."
    Route.objects.filter(pk=route.pk).update(disabled=why)
    audit.record(System.NOTIFYHUB, workspace, "route.disable", name, {"route": str(route.pk), "reason": why})
    announce(
        workspace.pk,
        "system.route_disabled",
        subject=f"route/{route.pk}",
        title="A route was turned off",
        body=f"The route: {name}. {why} Save the routes to turn it on again, with your own rights.",
        data={"route": str(route.pk)},
    )


def trip(automation: Automation, now: datetime) -> None:
    """Turn it off for passing its runs per hour."""
    workspace = Workspace.objects.get(pk=automation.workspace_id)
    access.lock(workspace)
    Automation.objects.filter(pk=automation.pk).update(enabled=False, tripped_at=now)
    changes = audit.difference({"enabled": True}, {"enabled": False})
    audit.record(System.NOTIFYHUB, workspace, "automation.update", automation.name, changes)
    body = (
        f"It has used its runs per hour ({automation.max_runs_per_hour}). "
        "Turn it on again to replay the items that were waiting."
    )
    _tell_owner(automation, "agent.run_ceiling_reached", "An automation was turned off", body)


def announce_failed_run(automation: Automation, run_id: int, outcome: Outcome) -> None:
    body = f"Run {run_id} ended {outcome}. The delivery log says why, and it can be replayed."
    _tell_owner(automation, "agent.run_failed", "A run did not start", body)


def announce_missing_runner(automation: Automation, run_id: int, reason: Reason) -> None:
    body = f"Run {run_id} was skipped. {reason.label} Check the automation's runner."
    _tell_owner(automation, "agent.run_failed", "A run did not start", body)


def _tell_owner(automation: Automation, name: str, title: str, body: str) -> None:
    announce(
        automation.workspace_id,
        name,
        to=Automation.objects.filter(pk=automation.pk).values_list("owner__username", flat=True).first(),
        subject=f"automation/{automation.pk}",
        title=f"{title}: {automation.name}"[:200],
        body=body,
        data={"automation": str(automation.pk)},
    )
