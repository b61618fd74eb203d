"""What a rule has waiting, held lines and escalations, follows a change of the rule."""

from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet

from apps.base.wake import Work, wake
from apps.delivery import transitions
from apps.delivery.models import Hold, Line, Outcome, held_for
from apps.events.planning import Policy
from apps.events.reasons import Reason
from apps.events.windows import Window
from apps.rules.models import Escalation, Rule


def held_by_windows() -> QuerySet[Line]:
    """A line that waits for its person's summary has been released, so its rule no longer holds it."""
    return Line.objects.filter(held_for(Hold.RELEASE), policy=Policy.RULE)


def held_lines(rule_id: int) -> QuerySet[Line]:
    return held_by_windows().filter(policy_id=rule_id)


@transaction.atomic
def follow_change(rule: Rule, now: datetime) -> None:
    """Call it in the transaction that saves the rule."""
    _lock(rule.pk)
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
    _lock(rule_id)
    _skip(rule_id, reason, now)
    _call_off(rule_id, now)


def _lock(rule_id: int) -> None:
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
