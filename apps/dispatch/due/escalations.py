"""Escalates the alerts that nobody has acknowledged in time.

A pending escalation is a running timer. The transaction that writes a step's lines also moves that row on to
the next step, so each goes exactly once, even if a worker is killed. Acknowledging or resolving an alert
deletes its timers under the alert's lock, which is taken here too. So a timer that is still there may go
ahead.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from uuid import UUID

from django.utils import timezone

from apps.base.sql import EVERY_ID
from apps.delivery.models import Line
from apps.dispatch.due.batches import process_in_batches
from apps.dispatch.due.held import load_drafts, release_and_write
from apps.dispatch.pipeline.alert_rows import not_escalated
from apps.dispatch.pipeline.draft import Draft
from apps.dispatch.pipeline.muting import drop_opt_outs, silence_decision
from apps.dispatch.pipeline.reach import Reach, has_reached
from apps.dispatch.setup import Setup
from apps.events.planning import FIRST_WAVE, Plan, Policy
from apps.events.reasons import Reason
from apps.rules.models import Timer
from apps.silences.models import Silence
from apps.silences.policy import active_silence_ids


def escalate_due() -> None:
    now, running = timezone.now(), Timer.objects.filter(running=True)
    # A silence that stops an escalation may be ended or deleted before its time.
    freed = running.filter(silence_id__range=EVERY_ID).exclude(silence_id__in=active_silence_ids(now))
    timed_out = running.filter(due_at__lte=now)
    due = {row for timers in (timed_out, freed) for row in timers.values_list("workspace", "event")}
    process_in_batches(sorted(due), process_escalations)


def process_escalations(uids: Sequence[UUID], setup: Setup, now: datetime | None = None) -> None:
    """Decide the escalations of these events, and save the outcome."""
    now, drafts = now or timezone.now(), load_drafts(uids)
    called_off = [(draft, timer) for draft in drafts for timer in decide_escalations(draft, setup, now)]
    _warn_if_nobody_was_told(called_off, now)
    release_and_write(drafts, setup, now)


def decide_escalations(draft: Draft, setup: Setup, now: datetime) -> list[Timer]:
    """Give the draft the lines of each wave that is due, or a decision that says why there are none.

    Returns the timers of those that were called off.
    """
    called_off = []
    for timer in [one for one in draft.timers if one.running and (one.due_at <= now or one.silence_id)]:
        if refusal := _called_off(timer, setup):
            called_off.append(timer)
            draft.drop_timer(timer)
            draft.add_plan(Plan(decisions=[not_escalated(timer, *refusal)]), now)
        elif silence := setup.silences.covering(draft.event, now):
            _wait_for_end_of(silence, timer, draft, now)
        else:
            _plan_wave(timer, draft, setup, now)
    return called_off


def _plan_wave(timer: Timer, draft: Draft, setup: Setup, now: datetime) -> None:
    """The release step then sends it, and moves the timer on."""
    rule = setup.rules.by_id[timer.rule_id]
    timer.step, timer.round = next(rule.stages_from(timer.stage))
    planned = setup.rules.plan_escalation(rule, timer.stage, timer.hurried, draft.event, setup.facts, now)
    drop_opt_outs(planned, draft.event, setup.catalog)
    planned.decisions = [replace(one, stage=timer.stage) for one in planned.decisions]
    draft.add_plan(planned, now)
    draft.escalated.append(timer)


def _called_off(timer: Timer, setup: Setup) -> tuple[Reason, str] | None:
    rule = setup.rules.by_id.get(timer.rule_id)
    if rule is None:
        return Reason.RULE_GONE, "The rule was deleted"
    if timer.called_off or not (rule.enabled and rule.escalates):
        return Reason.RULE_OFF, "The rule or its escalation was turned off"
    if not any(rule.stages_from(timer.stage)):
        return Reason.RULE_OFF, "The rule's remaining steps were removed"
    return None


def _wait_for_end_of(silence: Silence, timer: Timer, draft: Draft, now: datetime) -> None:
    if timer.silence_id != silence.pk:
        decision = silence_decision(Policy.RULE, timer.rule_name, silence)
        detail = f"{decision.detail} It escalates when that ends, unless it is acknowledged or resolved."
        draft.add_plan(
            Plan(decisions=[replace(decision, detail=detail, policy_id=timer.rule_id, stage=timer.stage)]),
            now,
        )
    timer.silence_id, timer.due_at = silence.pk, silence.ends_at


def _warn_if_nobody_was_told(called_off: Sequence[tuple[Draft, Timer]], now: datetime) -> None:
    """A wave that reached nobody gave no warning while a later one was still to come."""
    lines: dict[tuple[UUID, int | None], list[Line]] = defaultdict(list)
    uids = {draft.event.uid for draft, _ in called_off}
    for line in Line.objects.filter(event__in=uids, policy=Policy.RULE).order_by("pk"):
        lines[line.event_id, line.policy_id].append(line)
    for draft, timer in called_off:
        own = lines[draft.event.uid, timer.rule_id]
        first = Reach(draft, timer.rule_id, timer.rule_name, FIRST_WAVE, own)
        # A timer is restarted when someone gives the alert back, so that alert has reached a person.
        if first.needs_warning and not timer.restarted_at and not any(map(has_reached, own)):
            first.warn(now)
