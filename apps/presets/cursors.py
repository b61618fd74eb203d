"""A cursor is a view of a preset's ledger line: whether one target of one event is done with."""

from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet

from apps.base.documents import UNSTORABLE
from apps.delivery.ledger import preset_lines
from apps.delivery.models import Line, Outcome
from apps.delivery.replay import send_again_in_order
from apps.presets.models import Preset
from apps.workspaces import access, audit
from apps.workspaces.access import Actor
from apps.workspaces.workspaces import global_workspace

ADVANCED = (Outcome.DELIVERED, Outcome.SKIPPED)


def list_cursors(
    actor: Actor, *, preset: str | None = None, subject_id: str | None = None, advanced: bool | None = None
) -> QuerySet[Line]:
    """Of every workspace, newest first. A filter that is None or empty is not applied."""
    access.require_operator(actor)
    lines = preset_lines()
    if UNSTORABLE.search(f"{preset}{subject_id}"):
        return lines.none()
    if preset:
        # A line keeps the name that its preset had, which may since be renamed or deleted.
        lines = lines.filter(Q(name=preset) | Q(policy_id__in=Preset.objects.filter(name=preset)))
    if subject_id:
        lines = lines.filter(_about(subject_id))
    if advanced is not None:
        lines = lines.filter(outcome__in=[one for one in Outcome if (one in ADVANCED) == advanced])
    lines = lines.select_related("event", "workspace")
    return lines.defer("event__data", "event__decisions", "event__body").order_by("-pk")


def describe(line: Line) -> dict[str, Any]:
    """A cursor as every surface shows it."""
    in_global, advanced = line.workspace.is_global, line.outcome in ADVANCED
    return {
        "scope": "global" if in_global else "workspace",
        "workspace_id": None if in_global else line.workspace.slug,
        "consumer_id": str(line.pk),
        "stream_name": line.event.name,
        "subject_id": line.event.public_id,
        "preset": line.name,
        "bridge_id": line.channel_name,
        "canonical_route": line.address,
        "advanced": advanced,
        "last_error": None if advanced else line.latest_answer or None,
        "outcome": line.outcome,
        "reason": line.reason or None,
        "attempts": line.attempts,
    }


@transaction.atomic
def replay_cursors(
    actor: Actor, *, preset: str | None = None, subject_id: str | None = None, advanced: bool | None = None
) -> int:
    """Try now what failed or waits for a retry, and answer how many. What is on its way is left alone."""
    filters: dict[str, Any] = {"preset": preset, "subject_id": subject_id, "advanced": advanced}
    if replayed := send_again_in_order(list_cursors(actor, **filters)):
        given = {name: value for name, value in filters.items() if value not in (None, "")}
        changes = {**given, "replayed": replayed}
        audit.record(actor, global_workspace(), "cursor.replay", preset or "all presets", changes)
    return replayed


def _about(subject_id: str) -> Q:
    """An event that came without an id goes by its uid."""
    its = Q(event__sender_id=subject_id)
    try:
        return its | Q(event=UUID(subject_id))
    except ValueError:
        return its
