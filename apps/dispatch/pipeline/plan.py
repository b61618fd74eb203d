"""Asking the policies. Nothing here writes, sends or reads the clock."""

from collections import ChainMap
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from apps.catalog import merging
from apps.dispatch.facts import Setup
from apps.dispatch.pipeline.draft import Draft
from apps.dispatch.pipeline.temper import drop_opt_outs
from apps.events.models import Event
from apps.events.planning import Decision, Facts, Mark, Plan, Policy
from apps.events.reasons import Reason


def mark_keys(drafts: Iterable[Draft], setup: Setup) -> set[str]:
    """The marks that planning these events may read or change."""
    events = [draft.event for draft in drafts]
    merges = {key for event in events if (key := merging.merge_key(event, setup.catalog))}
    return merges | {key for event in events for key in setup.rules.mark_keys(event)}


def plan(drafts: Iterable[Draft], setup: Setup, marks: dict[str, Mark], now: datetime) -> dict[str, Mark]:
    """Give each draft its lines and decisions, and return the changed marks, which later drafts see too."""
    changed: dict[str, Mark] = {}
    facts = replace(setup.facts, marks=ChainMap(changed, marks))
    for draft in drafts:
        planned = _plan_event(draft.event, setup, facts, now)
        changed.update(planned.marks)
        draft.adopt(planned, now)
    return changed


def _plan_event(event: Event, setup: Setup, facts: Facts, now: datetime) -> Plan:
    planned = Plan()
    if key := merging.merge_key(event, setup.catalog):
        event.merged_into = merging.first_of(event, key, setup.catalog, facts, now)
        if event.merged_into:
            return Plan(decisions=[Decision(Policy.CATALOG, event.name, Reason.MERGED.label, Reason.MERGED)])
        planned.marks[key] = merging.open_window(event, setup.catalog, now)
    planned.extend(setup.catalog.plan(event, facts, now))
    planned.extend(setup.routing.plan(event, facts, now))
    planned.extend(setup.presets.plan(event, facts, now))
    planned.extend(setup.rules.plan(event, facts, now))
    return drop_opt_outs(planned, event, setup.catalog)
