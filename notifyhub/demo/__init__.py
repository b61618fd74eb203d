"""A delivery company's workspace with a week behind it, made by the real services and pipeline."""

from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone
from django.utils.crypto import get_random_string

from apps.base.errors import Conflict
from apps.workspaces import access, audit, passwords
from apps.workspaces.access import System
from apps.workspaces.models import Person, Workspace
from apps.workspaces.workspaces import create_workspace, global_workspace
from notifyhub.demo import calm, catalog, channels, presets, reading, routes, rules, staff, week
from notifyhub.demo.receiver import receiver
from notifyhub.demo.stage import Stage

SLUG = "demo"
# In order. Settings come before the week, so that its events meet them.
PARTS = (
    staff.hire,
    catalog.describe,
    channels.connect,
    rules.write,
    week.play,
    calm.keep,
    routes.connect,
    presets.fan_out,
    reading.catch_up,
    channels.turn_off,
)

_FILLED = "demo.fill"


@dataclass(frozen=True, slots=True)
class SignIn:
    username: str
    password: str


@transaction.atomic
def fill() -> SignIn:
    """Make the demo if it is missing, and give its owner a new password.

    It is one transaction, so a running worker never sees one of the demo's lines waiting.
    """
    access.lock(global_workspace())
    workspace = Workspace.objects.filter(slug=SLUG).first() or _build()
    owner, password = _owner_of(workspace), get_random_string(16)
    passwords.store(owner, password)
    audit.record_for_account(System.COMMAND_LINE, owner, "account.change_password")
    return SignIn(owner.username, password)


def _build() -> Workspace:
    workspace = create_workspace(System.COMMAND_LINE, SLUG, "Kestrel Couriers")
    with receiver() as url:
        stage = Stage(workspace, url, timezone.now())
        for part in PARTS:
            part(stage)
    audit.record(System.COMMAND_LINE, workspace, _FILLED, SLUG, {"owner": stage.owner.pk})
    return workspace


def _owner_of(workspace: Workspace) -> Person:
    filled = workspace.audit.filter(action=_FILLED).first()
    member = filled and workspace.members.filter(person=filled.changes["owner"]).first()
    if not member:
        raise Conflict(
            f"The workspace {SLUG} is in use by people of your own, so it is left as it is. "
            "Run the demo with another NOTIFYHUB_HOME and no DATABASE_URL."
        )
    return member.person
