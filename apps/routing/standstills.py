"""The routes and automations that send nothing at present, for the pages that list what needs an admin."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.urls import reverse

from apps.routing import rights
from apps.routing.matching import describe
from apps.routing.models import Automation, Route
from apps.routing.warnings import runner_warning
from apps.workspaces.models import ADMIN_ROLES, Member, Workspace


@dataclass(frozen=True, slots=True)
class Standstill:
    workspace: Workspace
    heading: str
    # What to do about it.
    text: str
    url: str
    # False if a person turned it off.
    fault: bool = True


def standstills(workspaces: QuerySet[Workspace]) -> list[Standstill]:
    """It takes two queries, however many workspaces there are."""
    return [*_of_routes(workspaces), *_of_automations(workspaces)]


def runner_trouble(automation: Automation) -> str:
    """Why the automation's webhook takes no runs. Empty if it does, or if the runner is a tool."""
    channel = automation.channel
    closed = rights.runner_closed(automation, {channel.pk: channel.as_fact()} if channel else {})
    return runner_warning(automation, closed) if closed else ""


def _of_routes(workspaces: QuerySet[Workspace]) -> Iterator[Standstill]:
    """A route is turned off only when it next has something to send, so its author is looked at too."""
    author = Member.objects.filter(workspace=OuterRef("workspace"), person=OuterRef("author"))
    may_act = Exists(author.filter(active=True, role__in=ADMIN_ROLES))
    routes = Route.objects.filter(~Q(disabled="") | ~may_act, workspace__in=workspaces)
    for route in routes.select_related("workspace", "author").order_by("workspace", "position"):
        why = route.disabled or f"Its author, {route.author.username}, is no longer an active owner or admin."
        yield Standstill(
            route.workspace,
            f"A route is off: {describe(route.match)}",
            f"{why} Save the routes to turn it on again, then replay what it missed.",
            reverse("admin:routes", args=[route.workspace.slug]),
        )


def _of_automations(workspaces: QuerySet[Workspace]) -> Iterator[Standstill]:
    automations = Automation.objects.filter(workspace__in=workspaces).select_related("workspace", "channel")
    for one in automations.defer("channel__url", "channel__secret", "channel__headers").order_by("name"):
        url = reverse("admin:automations-object", args=[one.workspace.slug, one.pk])
        if one.tripped_at:
            text = "It passed its runs per hour. Turn it on, and replay what it missed."
            yield Standstill(one.workspace, f"The automation {one} has tripped", text, url)
        elif not one.enabled:
            text = "What routes send it is kept for a replay."
            yield Standstill(one.workspace, f"The automation {one} is turned off", text, url, fault=False)
        elif trouble := runner_trouble(one):
            yield Standstill(one.workspace, f"The automation {one} cannot run", trouble, url)
