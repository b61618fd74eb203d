"""Saving and deleting rules."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from apps.base.deadlocks import retry_on_deadlock
from apps.base.errors import NotFound, Refusal
from apps.base.wake import Work, wake
from apps.delivery import transitions
from apps.delivery.answers import Delivered
from apps.delivery.channels import test_channel
from apps.delivery.models import Channel, Outcome
from apps.events.planning import IN_APP
from apps.events.reasons import Reason
from apps.events.windows import Window
from apps.rules.definitions import definition_of, draft_rule, revise
from apps.rules.models import Escalation, Rule
from apps.rules.selectors import held_lines
from apps.rules.sentences import sentence
from apps.workspaces import access, audit
from apps.workspaces.access import require_admin
from apps.workspaces.models import Person, Workspace
from apps.workspaces.settings_version import settings_changed


@transaction.atomic
def follow_change(rule: Rule, now: datetime) -> None:
    """Call it in the transaction that saves the rule."""
    _lock_waiting(rule.pk)
    window = rule.window or {}
    opens = Window.read(window).next_open(now) if window else now
    if not rule.enabled:
        cancel_waiting(rule.pk, Reason.RULE_OFF, now)
    elif opens > now and window.get("outside") == "skip":
        _skip(rule.pk, Reason.OUTSIDE_WINDOW, now)
        rule.escalations.filter(running=False).delete()
    else:
        transitions.reschedule_all(held_lines(rule.pk), opens)
        rule.escalations.filter(running=False).update(due_at=opens)
        wake(Work.RELEASE)
    if not rule.escalation:
        _call_off(rule.pk, now)


@transaction.atomic
def cancel_waiting(rule_id: int, reason: Reason, now: datetime) -> None:
    """The rule is turned off or deleted: nothing that it holds is sent, and nothing escalates."""
    _lock_waiting(rule_id)
    _skip(rule_id, reason, now)
    _call_off(rule_id, now)


def _lock_waiting(rule_id: int) -> None:
    """Lines, then escalations, each by key: the order of `apps.base.deadlocks`."""
    for rows in (held_lines(rule_id), Escalation.objects.filter(rule=rule_id)):
        list(rows.order_by("pk").select_for_update().values_list("pk"))


def _skip(rule_id: int, reason: Reason, now: datetime) -> None:
    transitions.end_all(held_lines(rule_id), Outcome.SKIPPED, now, reason)


def _call_off(rule_id: int, now: datetime) -> None:
    # Brought forward, a running one finds its rule changed, says so on the event and tidies the items.
    Escalation.objects.filter(rule=rule_id, running=False).delete()
    if Escalation.objects.filter(rule=rule_id).update(due_at=now, called_off=True):
        wake(Work.ESCALATE)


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
    follow_change(rule, timezone.now())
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
    cancel_waiting(rule.pk, Reason.RULE_GONE, timezone.now())
    audit.record(actor, rule.workspace, "rule.delete", rule.name)
    rule.delete()
    settings_changed(rule.workspace)


def _lock(rule: Rule) -> None:
    """Reload the rule, so that two edits at once both count and none brings a deleted rule back."""
    access.lock(rule.workspace)
    try:
        rule.refresh_from_db(from_queryset=Rule.objects.select_for_update(no_key=True))
    except Rule.DoesNotExist:
        raise NotFound("This rule has just been deleted. Make a new one.") from None


@dataclass(frozen=True, slots=True)
class ChannelResult:
    channel: str
    reached: bool
    said: str


def try_rule(actor: Person, workspace: Workspace, definition: Mapping[str, Any]) -> list[ChannelResult]:
    """Send a dummy event once on each channel of both waves. On a personal one it goes to the actor alone."""
    require_admin(actor, workspace)
    rule = draft_rule(workspace, definition)
    label = workspace.catalog.get(name=rule.event).label
    body = f"This is only a test by {actor.username}. The rule says: {sentence(definition, label)}"
    chosen = [*rule.channels, *(rule.escalation or {}).get("channels", ())]
    channels = workspace.channels.filter(pk__in=chosen).exclude(kind=IN_APP).order_by("pk")
    return [_try_channel(actor, channel, f"Test: {rule.name}"[:200], body) for channel in channels]


def _try_channel(actor: Person, channel: Channel, title: str, body: str) -> ChannelResult:
    if channel.off_because:
        return ChannelResult(channel.name, False, channel.off_because)
    try:
        answer = test_channel(actor, channel, title=title, body=body)
    except Refusal as refusal:
        return ChannelResult(channel.name, False, refusal.problem.detail)
    said = " ".join(str(part) for part in (answer.status, answer.detail) if part)
    return ChannelResult(channel.name, isinstance(answer, Delivered), said)
