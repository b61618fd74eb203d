"""The steps, read from what the workspace holds, so that one done by the API counts too."""

import json
import shlex
from dataclasses import astuple, dataclass

from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from apps.base.errors import Conflict
from apps.base.links import absolute
from apps.events.models import Event
from apps.events.planning import PERSONAL_CHANNELS
from apps.intake.publishing import publish_in_process
from apps.workspaces import access, audit
from apps.workspaces.models import OWN_SOURCE, Member, Person, Workspace

_TEST_SOURCE = "first-steps"
_DISMISSAL = "first_steps.dismiss"


@dataclass(frozen=True, slots=True)
class Progress:
    any_event: bool
    own_event: bool
    channel: bool
    people: bool


def progress_for(member: Member) -> Progress | None:
    """None if there is nothing to offer this member."""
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


def send_test_event(person: Person, workspace: Workspace) -> None:
    """To this admin alone, so that trying it out disturbs nobody."""
    access.require_admin(person, workspace)
    event = {
        "name": "hello.test",
        "source": _TEST_SOURCE,
        "to": person.username,
        "level": "attention",
        "title": "Your test event has arrived",
        "body": "It came the same way as your own events will. Mark it as read to clear the bell.",
        # Equal data would merge it into the one before.
        "data": {"sent_at": timezone.now()},
    }
    result = publish_in_process(workspace, event)
    if result.errors:
        raise Conflict(result.errors[0].detail)
    if not result.items:
        raise Conflict("The event was accepted, but kept from your inbox. Check your preferences for Other.")


def curl_line(workspace: Workspace, token: str) -> str:
    event = {"name": "hello.world", "title": "Hello from curl", "level": "attention"}
    url = absolute(reverse("api-events", args=[workspace.slug]))
    parts = [["curl", url], ["-H", f"Authorization: Bearer {token}"], ["-d", json.dumps(event)]]
    return " \\\n  ".join(map(shlex.join, parts))


@transaction.atomic
def dismiss(person: Person, workspace: Workspace) -> None:
    """For all its admins. The audit entry is the only record that this needs."""
    access.require_admin(person, workspace)
    if not _is_dismissed(workspace):
        audit.record(person, workspace, _DISMISSAL, workspace.slug)


def _is_dismissed(workspace: Workspace) -> bool:
    return workspace.audit.filter(action=_DISMISSAL).exists()
