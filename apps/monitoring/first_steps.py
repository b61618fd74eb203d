"""The first steps: a checklist that Home shows to the admins of a workspace that is not set up yet.

Progress is not stored. It is read from what the workspace holds, so a step done through the API counts too.
"""

import json
import shlex
from dataclasses import astuple, dataclass

from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from apps.base.errors import Conflict
from apps.base.links import absolute
from apps.delivery.models import Gateway
from apps.events.models import Event
from apps.events.planning import PERSONAL_CHANNELS
from apps.intake.publishing import publish_in_process
from apps.rules.selectors import rules_paging
from apps.workspaces import access, audit
from apps.workspaces.account_pages.joining import offer_first_key
from apps.workspaces.account_pages.shared import redirect_home
from apps.workspaces.models import OWN_SOURCE, Member, Person, Workspace
from apps.workspaces.page_kit import memberships
from apps.workspaces.page_kit.guards import PageRequest, signed_in
from apps.workspaces.settings_version import settings_changed

_TEST_SOURCE = "first-steps"
_DISMISSAL = "first_steps.dismiss"


@dataclass(frozen=True, slots=True)
class Progress:
    """Which steps are done."""

    any_event: bool
    # Whether an event other than the test event has arrived.
    own_event: bool
    channel: bool
    people: bool


def progress_for(member: Member) -> Progress | None:
    """None if the checklist is not for this member, or is done or dismissed."""
    workspace = member.workspace
    if not member.is_admin or workspace.is_global or _is_dismissed(workspace):
        return None
    events = Event.objects.filter(workspace=workspace).exclude(source=OWN_SOURCE)
    progress = Progress(
        any_event=events.exists(),
        own_event=events.exclude(source=_TEST_SOURCE).exists(),
        channel=workspace.channels.exclude(kind__in=PERSONAL_CHANNELS).exists(),
        people=workspace.members.exclude(pk=member.pk).exists() or workspace.invitations.exists(),
    )
    return None if all(astuple(progress)) else progress


def next_for_pager(member: Member) -> tuple[str, str] | None:
    """The label and the URL of the button for what a pager still lacks, or None if it lacks nothing.

    Not every team wants a pager, so this is no part of `Progress` and does not keep the checklist on Home.
    """
    person, slug = member.person, member.workspace.slug
    if not Gateway.objects.exists() and access.is_operator(person):
        return "Add a gateway", reverse("admin:gateways-new", args=[slug])
    if not person.contacts.confirmed().exists():
        return "Add a phone", reverse("preferences", query={"workspace": slug}, fragment="phones")
    schedules = member.workspace.schedules.all()
    if not schedules:
        return "Add a schedule", reverse("admin:schedules-new", args=[slug])
    if not any(map(rules_paging, schedules)):
        return "Add a rule", reverse("admin:rules-new", args=[slug])
    return None


def curl_line(workspace: Workspace, token: str) -> str:
    event = {"name": "hello.world", "title": "Hello from curl", "level": "attention"}
    url = absolute(reverse("api-events", args=[workspace.slug]))
    parts = [["curl", url], ["-H", f"Authorization: Bearer {token}"], ["-d", json.dumps(event)]]
    return " \\\n  ".join(map(shlex.join, parts))


@signed_in
@require_POST
def send_test_event(request: PageRequest, slug: str) -> HttpResponse:
    workspace = memberships.enter(request, slug).workspace
    try:
        _publish_test_event(request.user, workspace)
        messages.success(request, "Sent. It is under Needs you, and on the bell.")
    except Conflict as refusal:
        messages.warning(request, refusal.problem.detail)
    # Home shows a new key only once, so an htmx request gets just the message and Home stays as it is.
    return (
        render(request, "parts/messages.html")
        if "HX-Request" in request.headers
        else redirect_home(workspace)
    )


@signed_in
@require_POST
def make_key(request: PageRequest, slug: str) -> HttpResponse:
    workspace = memberships.enter(request, slug).workspace
    offer_first_key(request, request.user, workspace)
    return redirect_home(workspace)


@signed_in
@require_POST
def dismiss(request: PageRequest, slug: str) -> HttpResponse:
    workspace = memberships.enter(request, slug).workspace
    _record_dismissal(request.user, workspace)
    return redirect_home(workspace)


def _publish_test_event(person: Person, workspace: Workspace) -> None:
    """The event goes to this admin alone, so that trying it out disturbs nobody."""
    access.require_admin(person, workspace)
    event = {
        "name": "hello.test",
        "source": _TEST_SOURCE,
        "to": person.username,
        "level": "attention",
        "title": "Your test event has arrived",
        "body": "It came the same way as your own events will. Mark it as read to clear the bell.",
        # With equal data, a second test event would be merged into the first as a repeat.
        "data": {"sent_at": timezone.now()},
    }
    result = publish_in_process(workspace, event)
    if result.errors:
        raise Conflict(result.errors[0].detail)
    if not result.items:
        raise Conflict("The event was accepted, but kept from your inbox. Check your preferences for Other.")


@transaction.atomic
def _record_dismissal(person: Person, workspace: Workspace) -> None:
    """Hide the checklist from all the workspace's admins. The audit entry is the only record of that."""
    access.require_admin(person, workspace)
    if not _is_dismissed(workspace):
        audit.record(person, workspace, _DISMISSAL, workspace.slug)
        settings_changed(workspace)


def _is_dismissed(workspace: Workspace) -> bool:
    return workspace.audit.filter(action=_DISMISSAL).exists()
