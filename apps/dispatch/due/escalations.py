"""Escalates the events that nobody acknowledged in time.

A pending escalation is a row. The transaction that writes the escalation's lines also deletes that row, so an
event escalates exactly once, even if a worker is killed.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from apps.base import bulk
from apps.dispatch.due.batches import process_in_batches
from apps.dispatch.due.held import load_drafts, release_and_write
from apps.dispatch.pipeline.draft import Draft
from apps.dispatch.pipeline.plan import drop_opt_outs, silence_decision
from apps.dispatch.pipeline.release import show_next_escalation
from apps.dispatch.setup import Setup
from apps.events.planning import Decision, Plan, Policy
from apps.events.reasons import Reason
from apps.inbox.models import Item
from apps.rules.models import Escalation


def escalate_due() -> None:
    process_in_batches(sorted(set(_due_or_acknowledged(timezone.now()))), process_escalations)


def process_escalations(uids: Sequence[UUID], setup: Setup, now: datetime | None = None) -> None:
    """Decide the escalations of these events, and save the outcome."""
    now, drafts = now or timezone.now(), load_drafts(uids)
    ended = [one.pk for draft in drafts for one in decide_escalations(draft, setup, now)]
    Escalation.objects.filter(pk__in=ended).delete()
    bulk.update([draft.event for draft in drafts], "decisions")
    release_and_write(drafts, setup, now)


def decide_escalations(draft: Draft, setup: Setup, now: datetime) -> list[Escalation]:
    """End each of the draft's escalations that is due or acknowledged, and return those.

    The draft gets the escalation's lines, or a decision that says why there are none. Nothing is written.
    """
    ended = []
    for escalation in draft.escalations:
        if plan := _plan_end(escalation, draft, setup, now):
            draft.add_plan(plan, now)
            ended.append(escalation)
    draft.escalations = [one for one in draft.escalations if all(one is not other for other in ended)]
    show_next_escalation(draft)
    return ended


def _due_or_acknowledged(now: datetime) -> Iterator[tuple[int, UUID]]:
    """The workspace and event of each escalation that may have to end.

    An acknowledged one ends before it is due, so that the other readers' items stop announcing it.
    """
    ending = Q(due_at__lte=now) | Q(acknowledged_by_id__isnull=False)
    yield from Escalation.objects.filter(ending, running=True).values_list("workspace", "event")
    acknowledged = Item.objects.filter(escalates_at__isnull=False, acknowledged_at__isnull=False)
    yield from acknowledged.filter(recipient__isnull=False).values_list("workspace", "event")
    # Anyone may acknowledge a shared item, but only someone whom the rule told stops the escalation.
    shared = acknowledged.filter(recipient=None, event__escalations__running=True)
    columns = ("workspace", "event", "event__escalations__recipient_ids", "acknowledged_by", "read_by")
    for workspace_id, uid, recipient_ids, *readers in shared.values_list(*columns):
        if not set(recipient_ids).isdisjoint(readers):
            yield workspace_id, uid


def _plan_end(escalation: Escalation, draft: Draft, setup: Setup, now: datetime) -> Plan | None:
    """The plan that ends the escalation, with or without escalating. None if it goes on waiting."""
    if not escalation.running:
        return None
    if (person_id := _acknowledger(escalation, draft)) is not None:
        person = setup.facts.people.get(person_id)
        who = person.username if person else "A recipient"
        return _not_escalated(
            escalation, Reason.ACKNOWLEDGED, f"{who} acknowledged in time, so it did not escalate."
        )
    if escalation.due_at > now:
        return None
    rule = setup.rules.by_id.get(escalation.rule_id)
    if rule is None:
        return _not_escalated(escalation, Reason.RULE_GONE, "The rule was deleted, so it did not escalate.")
    if escalation.called_off or not (rule.enabled and rule.escalates):
        return _not_escalated(
            escalation, Reason.RULE_OFF, "The rule or its escalation was turned off, so it did not escalate."
        )
    if silence := setup.silences.covering(draft.event, now):
        return Plan(decisions=[silence_decision(Policy.RULE, rule.name, silence)])
    return drop_opt_outs(
        setup.rules.plan_escalation(rule, draft.event, setup.facts), draft.event, setup.catalog
    )


def _acknowledger(escalation: Escalation, draft: Draft) -> int | None:
    """The id of someone whom the rule told and who has acknowledged, under any profile."""
    readers = [one for item in draft.item_of.values() for one in (item.acknowledged_by_id, item.read_by_id)]
    recipient_ids = set(escalation.recipient_ids)
    return escalation.acknowledged_by_id or next((one for one in readers if one in recipient_ids), None)


def _not_escalated(escalation: Escalation, reason: Reason, detail: str) -> Plan:
    people, rule_id = tuple(escalation.recipient_ids), escalation.rule_id
    return Plan(
        decisions=[Decision(Policy.RULE, escalation.rule_name, detail, reason, None, people, rule_id)]
    )
