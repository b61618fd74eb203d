"""Starting, changing and ending silences."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from apps.base.api.serializers import checked
from apps.base.errors import Conflict, Invalid, NotFound
from apps.catalog.matrix import LOCKED_TYPES
from apps.events.models import Event
from apps.silences.definitions import PARTS, SilenceSerializer
from apps.silences.models import Silence, State
from apps.workspaces import access, audit
from apps.workspaces.models import Person, Workspace
from apps.workspaces.settings_version import settings_changed

# How many active and upcoming silences a workspace can have.
MOST_LIVE = 200


@transaction.atomic
def create_silence(author: Person, workspace: Workspace, definition: Mapping[str, Any]) -> Silence:
    access.require_admin(author, workspace)
    access.lock(workspace)
    silence = Silence(workspace=workspace, author=author, **checked(SilenceSerializer(data=definition)))
    _save(author, silence, "create", {})
    return silence


@transaction.atomic
def update_silence(actor: Person, silence: Silence, changes: Mapping[str, Any]) -> Silence:
    _lock_and_reload(actor, silence)
    before = _definition(silence)
    # A body that is not an object goes to the serializer as it is, to be refused there.
    merged = {**before, **changes} if isinstance(changes, Mapping) else changes
    for part, value in checked(SilenceSerializer(data=merged)).items():
        setattr(silence, part, value)
    _save(actor, silence, "update", before)
    return silence


@transaction.atomic
def end_silence(actor: Person, silence: Silence) -> Silence:
    """End an active silence now. One that has already ended is left as it is."""
    _lock_and_reload(actor, silence)
    if silence.state == State.UPCOMING:
        raise Conflict("This silence has not started. Delete it instead.")
    if silence.state == State.ACTIVE:
        before = _definition(silence)
        silence.ends_at = timezone.now()
        _save(actor, silence, "end", before)
    return silence


@transaction.atomic
def delete_silence(actor: Person, silence: Silence) -> None:
    _lock_and_reload(actor, silence)
    audit.record(actor, silence.workspace, "silence.delete", str(silence))
    silence.delete()
    settings_changed(silence.workspace)


def can_start_from(event: Event) -> bool:
    """Whether a silence can be modelled on this event.

    No silence stops a resolve or an event of a locked type. One modelled on a personal event would also cover
    the events of that name that are meant for everyone else.
    """
    return not (event.private or event.is_resolve or event.type in LOCKED_TYPES)


def definition_like(event: Event) -> dict[str, Any]:
    """The definition of a silence for events like this one, without its times.

    A subject may be an unreadable fingerprint, so the event's title becomes the comment.
    """
    if not can_start_from(event):
        raise Invalid("A silence cannot be started from a resolve, or a personal, security or sync event.")
    return {"source": event.source, "name": event.name, "subject": event.subject, "comment": event.title}


@transaction.atomic
def silence_like(author: Person, event: Event, until: datetime) -> Silence:
    """Silence events like this one. If such a silence is active already, it is extended if need be."""
    access.require_admin(author, event.workspace)
    access.lock(event.workspace)
    like = definition_like(event)
    match = {part: like[part] for part in ("source", "name", "subject")}
    running = event.workspace.silences.filter(State.ACTIVE.at(timezone.now()), conditions=[], **match).first()
    if running is None:
        return create_silence(author, event.workspace, {**like, "ends_at": until})
    return update_silence(author, running, {"ends_at": until}) if running.ends_at < until else running


def _lock_and_reload(actor: Person, silence: Silence) -> None:
    """Check the actor's rights, and read the silence again under the workspace's lock.

    That way two edits at once both take effect, and saving cannot bring back a silence that was just deleted.
    """
    access.require_admin(actor, silence.workspace)
    access.lock(silence.workspace)
    try:
        silence.refresh_from_db()
    except Silence.DoesNotExist:
        raise NotFound("This silence has just been deleted. Make a new one.") from None


def _save(actor: Person, silence: Silence, action: str, before: Mapping[str, Any]) -> None:
    others = silence.workspace.silences.filter(ends_at__gt=timezone.now()).exclude(pk=silence.pk)
    if silence.state != State.ENDED and others.count() >= MOST_LIVE:
        raise Conflict(f"A workspace can have {MOST_LIVE} active and upcoming silences. End or delete one.")
    silence.save()
    changes = audit.difference(before, _definition(silence))
    audit.record(actor, silence.workspace, f"silence.{action}", str(silence), changes)
    settings_changed(silence.workspace)


def _definition(silence: Silence) -> dict[str, Any]:
    shown = SilenceSerializer(silence).data
    return {part: shown[part] for part in PARTS}
