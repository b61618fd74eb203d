"""Saving and deleting rules."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import OuterRef, Q, Subquery
from django.utils import timezone

from apps.base.deadlocks import retry_on_deadlock
from apps.base.errors import NotFound
from apps.delivery.models import Line
from apps.events.planning import Policy
from apps.events.reasons import Reason
from apps.rules import waiting
from apps.rules.definitions import definition_of, draft_rule, revise
from apps.rules.models import Rule
from apps.workspaces import access, audit
from apps.workspaces.models import Workspace
from apps.workspaces.settings_version import settings_changed


@transaction.atomic
def create_rule(actor: access.Actor, workspace: Workspace, definition: Mapping[str, Any]) -> Rule:
    access.require_admin(actor, workspace)
    rule = draft_rule(workspace, definition)
    rule.save()
    audit.record(actor, workspace, "rule.create", rule.name, audit.difference({}, definition_of(rule)))
    settings_changed(workspace)
    return rule


@retry_on_deadlock
@transaction.atomic
def update_rule(actor: access.Actor, rule: Rule, changes: Mapping[str, Any]) -> Rule:
    """Each part in `changes`, such as the window, is replaced as a whole."""
    access.require_admin(actor, rule.workspace)
    _lock(rule)
    before = definition_of(rule)
    revise(rule, changes)
    rule.save()
    waiting.follow_change(rule, timezone.now())
    audit.record(
        actor, rule.workspace, "rule.update", rule.name, audit.difference(before, definition_of(rule))
    )
    settings_changed(rule.workspace)
    return rule


@retry_on_deadlock
@transaction.atomic
def delete_rule(actor: access.Actor, rule: Rule) -> None:
    access.require_admin(actor, rule.workspace)
    _lock(rule)
    waiting.cancel_waiting(rule.pk, Reason.RULE_GONE, timezone.now())
    audit.record(actor, rule.workspace, "rule.delete", rule.name)
    rule.delete()
    settings_changed(rule.workspace)


def last_fired(workspace: Workspace) -> dict[int, datetime]:
    """By rule id, for the rules that have a firing in the ledger."""
    lines = Line.objects.filter(policy=Policy.RULE, policy_id=OuterRef("pk"), escalation=False)
    # A resolve's line carries the name of the rule that it follows, and is no firing.
    lines = lines.filter(Q(params__isnull=True) | ~Q(params__has_key="follows"))
    latest = lines.exclude(reason=Reason.OUTSIDE_WINDOW).order_by("-pk").values("created_at")[:1]
    times = workspace.rules.annotate(fired_at=Subquery(latest)).values_list("pk", "fired_at")
    return {pk: at for pk, at in times if at}


def _lock(rule: Rule) -> None:
    """Reload the rule, so that two edits at once both count and none brings a deleted rule back."""
    access.lock(rule.workspace)
    try:
        rule.refresh_from_db(from_queryset=Rule.objects.select_for_update(no_key=True))
    except Rule.DoesNotExist:
        raise NotFound("This rule has just been deleted. Make a new one.") from None
