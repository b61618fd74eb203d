"""Listing and replaying cursors.

A cursor is a preset's line in the ledger, as operators see it: one event for one target. It has *advanced*
once the event was delivered, or was skipped by someone's choice.
"""

from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Case, F, Q, QuerySet, When

from apps.base.deadlocks import retry_on_deadlock
from apps.base.documents import UNSTORABLE
from apps.delivery.ledger import preset_lines
from apps.delivery.models import UNDELIVERED, WAITING, Line, Outcome
from apps.delivery.replay import send_again
from apps.delivery.replay.plan import ReplayPlan, plan_replay
from apps.events.reasons import Reason
from apps.presets.models import Preset
from apps.workspaces import access, audit
from apps.workspaces.access import Actor
from apps.workspaces.workspaces import global_workspace

# A line that was skipped because its bridge was off has advanced only if a person turned the bridge off. If
# notifyhub did (the bridge tripped), the line is kept for a replay. Such a line is recognised by the bridge's
# `tripped_at` or, once turning the bridge on has cleared that, by its own `tripped` parameter.
_BRIDGE_TRIPPED = Q(params__has_key="tripped") | Q(channel__tripped_at__lte=F("settled_at"))
_NOT_ADVANCED = Q(outcome__in=(*WAITING, *UNDELIVERED)) | (Q(reason=Reason.CHANNEL_OFF) & _BRIDGE_TRIPPED)


def list_cursors(
    actor: Actor, *, preset: str | None = None, subject_id: str | None = None, advanced: bool | None = None
) -> QuerySet[Line]:
    """List the cursors of every workspace, newest first. A filter that is None or empty is not applied."""
    access.require_operator(actor)
    lines: QuerySet[Any] = preset_lines().annotate(
        advanced=Case(When(_NOT_ADVANCED, then=False), default=True)
    )
    if UNSTORABLE.search(f"{preset}{subject_id}"):
        return lines.none()
    if preset:
        # A line keeps the name that its preset had, which may since be renamed or deleted.
        lines = lines.filter(Q(name=preset) | Q(policy_id__in=Preset.objects.filter(name=preset)))
    if subject_id:
        lines = lines.filter(_about(subject_id))
    if advanced is not None:
        lines = lines.filter(advanced=True) if advanced else _not_advanced(lines)
    lines = lines.select_related("event", "workspace")
    return lines.defer("event__data", "event__decisions", "event__body").order_by("-pk")


def describe(line: Any) -> dict[str, Any]:
    """Return a line of `list_cursors` as the API and the page show it."""
    in_global, advanced = line.workspace.is_global, line.advanced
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
        "last_error": None if advanced else line.why or line.latest_answer or None,
        "outcome": line.outcome,
        "reason": line.reason or None,
        "attempts": line.attempts,
    }


@retry_on_deadlock
@transaction.atomic
def replay_cursors(actor: Actor, *, consumer_id: int | None = None, **filters: Any) -> int:
    """Retry the cursors that have not advanced, and return how many. A send in progress is left alone."""
    lines = _not_advanced(list_cursors(actor, **filters))
    access.lock(global_workspace())
    if replayed := send_again(lines.filter(pk=consumer_id) if consumer_id else lines):
        given = {name: value for name, value in filters.items() if value not in (None, "")}
        changes = {
            **given,
            **({"consumer_id": str(consumer_id)} if consumer_id else {}),
            "replayed": replayed,
        }
        audit.record(
            actor, global_workspace(), "cursor.replay", filters.get("preset") or "all presets", changes
        )
    return replayed


def plan_cursor_replay(actor: Actor, **filters: Any) -> ReplayPlan:
    """What `replay_cursors` would send now."""
    return plan_replay(_not_advanced(list_cursors(actor, **filters)))


def _not_advanced(lines: QuerySet[Line]) -> QuerySet[Line]:
    # Naming the outcomes lets the database pass over the delivered lines by an index.
    return lines.filter(_NOT_ADVANCED, outcome__in=[one for one in Outcome if one != Outcome.DELIVERED])


def _about(subject_id: str) -> Q:
    """Find an event by its public id: the one that its sender gave, or else its uid."""
    by_sender_id = Q(event__sender_id=subject_id)
    try:
        return by_sender_id | Q(event=UUID(subject_id))
    except ValueError:
        return by_sender_id
