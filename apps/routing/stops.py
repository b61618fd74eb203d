"""What follows when a route's line may not go: its outcome, what is turned off, and who is told."""

from collections.abc import Collection
from datetime import datetime

from django.db import transaction
from django.urls import reverse

from apps.base.links import absolute
from apps.delivery.models import Outcome
from apps.events.reasons import Reason
from apps.routing.matching import describe
from apps.routing.models import Automation, Route
from apps.workspaces import access, audit
from apps.workspaces.access import System
from apps.workspaces.models import Workspace
from apps.workspaces.notices import announce
from apps.workspaces.settings_version import settings_changed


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
    settings_changed(workspace)
    announce(
        workspace.pk,
        "system.route_disabled",
        subject=f"route/{route.pk}",
        title="A route was turned off",
        body=(
            f"The route: {name}. {why} Save the routes to turn it on again, with your own rights. "
            "What it misses meanwhile can then be replayed."
        ),
        link=absolute(reverse("admin:routes", args=[workspace.slug])),
        data={"route": str(route.pk)},
    )


def trip(automation: Automation, now: datetime) -> None:
    """Turn it off for passing its runs per hour."""
    workspace = Workspace.objects.get(pk=automation.workspace_id)
    access.lock(workspace)
    Automation.objects.filter(pk=automation.pk).update(enabled=False, tripped_at=now)
    changes = audit.difference({"enabled": True}, {"enabled": False})
    audit.record(System.NOTIFYHUB, workspace, "automation.update", automation.name, changes)
    settings_changed(workspace)
    body = (
        f"It has used its runs per hour ({automation.max_runs_per_hour}). "
        "Turn it on again to replay the items that were waiting, and those that come meanwhile."
    )
    _tell_owner(automation, "agent.run_ceiling_reached", "An automation was turned off", body)


def announce_failed_run(automation: Automation, run_id: int, outcome: Outcome) -> None:
    body = f"Run {run_id} ended {outcome}. The delivery log says why, and it can be replayed."
    _tell_owner(automation, "agent.run_failed", "A run did not start", body)


def announce_missing_runner(automation: Automation, reason: Reason) -> None:
    """Whoever suppresses a channel means that nothing should go, so that is no news."""
    if reason not in (Reason.TOOL_GONE, Reason.CHANNEL_GONE, Reason.CHANNEL_OFF):
        return
    body = f"Its items were skipped. {reason.label} Check the automation's runner."
    _tell_owner(automation, "agent.run_failed", "A run did not start", body)


def _tell_owner(automation: Automation, name: str, title: str, body: str) -> None:
    stored = Automation.objects.filter(pk=automation.pk).select_related("owner", "workspace").first()
    if stored is None:
        return
    announce(
        automation.workspace_id,
        name,
        to=stored.owner.username,
        link=absolute(reverse("admin:automations-object", args=[stored.workspace.slug, automation.pk])),
        subject=f"automation/{automation.pk}",
        title=f"{title}: {automation.name}"[:200],
        body=body,
        data={"automation": str(automation.pk)},
    )
