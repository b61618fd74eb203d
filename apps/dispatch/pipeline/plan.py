"""Asking the policies. Nothing here writes, sends or reads the clock."""

from collections import ChainMap
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from apps.base import bulk
from apps.catalog import merging
from apps.delivery.models import Line, Outcome
from apps.dispatch.facts import Setup
from apps.dispatch.pipeline.draft import Draft
from apps.dispatch.pipeline.temper import drop_opt_outs
from apps.events.models import Event
from apps.events.planning import Decision, Facts, Intent, Mark, Plan, Policy
from apps.events.reasons import Reason


def mark_keys(drafts: Iterable[Draft], setup: Setup) -> set[str]:
    """The marks that planning these events may read or change."""
    return {key for draft in drafts if (key := merging.merge_key(draft.event, setup.catalog))}


def plan(drafts: Iterable[Draft], setup: Setup, marks: dict[str, Mark], now: datetime) -> dict[str, Mark]:
    """Give each draft its lines and decisions, and return the changed marks, which later drafts see too."""
    changed: dict[str, Mark] = {}
    facts = replace(setup.facts, marks=ChainMap(changed, marks))
    for draft in drafts:
        planned = _plan_event(draft.event, setup, facts, now)
        changed.update(planned.marks)
        draft.event.decisions = [decision.stored() for decision in planned.decisions]
        draft.lines = [_line(draft.event, intent, now) for intent in planned.intents]
    return changed


def _plan_event(event: Event, setup: Setup, facts: Facts, now: datetime) -> Plan:
    planned = Plan()
    if key := merging.merge_key(event, setup.catalog):
        event.merged_into = merging.first_of(event, key, setup.catalog, facts, now)
        if event.merged_into:
            return Plan(decisions=[Decision(Policy.CATALOG, event.name, Reason.MERGED.label, Reason.MERGED)])
        planned.marks[key] = merging.open_window(event, setup.catalog, now)
    planned.extend(setup.catalog.plan(event, facts, now))
    return drop_opt_outs(planned, event, setup.catalog)


def _line(event: Event, intent: Intent, now: datetime) -> Line:
    """Every line starts out held. Most are released in the same transaction."""
    return bulk.unsaved(
        Line,
        workspace_id=event.workspace_id,
        event_id=event.uid,
        policy=intent.policy,
        name=intent.name,
        channel_id=intent.channel.id,
        channel_name=intent.channel.name,
        recipient_id=intent.recipient_id,
        outcome=Outcome.HELD,
        due_at=now,
        created_at=now,
    )
