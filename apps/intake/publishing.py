"""Who may publish where, and publishing from Python."""

import json
from dataclasses import dataclass
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder

from apps.base.documents import storable
from apps.base.errors import Problem
from apps.dispatch import pipeline
from apps.events.incoming import Incoming, Rejected, Result, Status
from apps.events.levels import Level
from apps.intake.fields import field_named, read_event, rejected
from apps.workspaces import access
from apps.workspaces.models import Key, Person, Workspace


@dataclass(frozen=True, slots=True)
class Publisher:
    """The right to publish in a workspace. A source key's is tied to its `source`."""

    workspace: Workspace
    source: str | None = None


def publisher(caller: Person | Key, slug: str) -> Publisher:
    """Only the workspace's source keys, owners and admins publish."""
    if isinstance(caller, Key):
        if caller.workspace is None or caller.workspace.slug != slug:
            raise access.no_such_workspace()
        return Publisher(caller.workspace, caller.source)
    member = access.membership(caller, slug)
    if not member.is_admin:
        raise access.admins_only()
    return Publisher(member.workspace)


def publish_in_process(workspace: Workspace | str, fields: dict[str, Any]) -> Result:
    """Code in the same process is trusted, so no right is checked."""
    # Read anew even if given whole: a copy that the caller has kept would vouch for outdated settings.
    slug = workspace.slug if isinstance(workspace, Workspace) else storable(str(workspace))
    current = Workspace.objects.filter(slug=slug).first()
    if current is None:
        problem = Problem("not_found", "There is no workspace with this slug. Create it first.", "workspace")
        return Result(Status.REJECTED, errors=(problem,))
    return pipeline.ingest(current, [_read_keywords(fields)])[0]


def _read_keywords(fields: dict[str, Any]) -> Incoming | Rejected:
    raw = {}
    for key, value in fields.items():
        if not field_named(key):
            return rejected("An event has no such field. Put your own values in data.", key, "unknown_field")
        try:
            text = json.dumps(value.label if isinstance(value, Level) else value, cls=DjangoJSONEncoder)
            raw[key] = json.loads(text)
        except (TypeError, ValueError, RecursionError) as error:
            return rejected(f"This cannot be written as JSON ({error}). Convert it first.", key)
    return read_event(raw)
