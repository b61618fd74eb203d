"""Asking the policies. Nothing here writes, sends or reads the clock."""

from collections import ChainMap
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from uuid import UUID

from apps.catalog import merging
from apps.delivery.health import spare_failing_channel
from apps.dispatch.pipeline import resolving
from apps.dispatch.pipeline.draft import Draft
from apps.dispatch.pipeline.muting import drop_opt_outs, hush
from apps.dispatch.pipeline.resolving import Opened
from apps.dispatch.setup import Setup
from apps.events.models import Event
from apps.events.planning import Decision, Facts, Mark, Plan, Policy
from apps.events.reasons import Reason


def mark_keys(drafts: Iterable[Draft], setup: Setup) -> set[str]:
    """The marks that planning these events may read or change."""
    return {key for draft in drafts for key in _keys_of(draft.event, setup)}


def plan(
    drafts: Iterable[Draft], setup: Setup, marks: dict[str, Mark], opened: dict[UUID, Opened], now: datetime
) -> dict[str, Mark]:
    """Give each draft its lines and decisions, and return the changed marks, which later drafts see too."""
    changed: dict[str, Mark] = {}
    facts, opened = replace(setup.facts, marks=ChainMap(changed, marks)), dict(opened)
    for draft in drafts:
        planned = _plan_event(draft, setup, facts, opened, now)
        changed.update(planned.marks)
        draft.adopt(planned, now)
    return changed


def _plan_event(draft: Draft, setup: Setup, facts: Facts, opened: dict[UUID, Opened], now: datetime) -> Plan:
    """Resolve or merge, ask each policy, then temper what they want."""
    event = draft.event
    silence = setup.silences.covering(event, now)
    event.silenced = silence is not None
    if following := _resolve(draft, setup, facts, opened, now):
        planned = following
    elif merging.merge(event, setup.catalog, facts, now):
        return Plan(decisions=[Decision(Policy.CATALOG, event.name, Reason.MERGED.label, Reason.MERGED)])
    else:
        planned = setup.catalog.plan(event, facts, now)
    for policy in setup.policies:
        planned.extend(policy.plan(event, facts, now))
    spare_failing_channel(planned, event)
    if silence:
        hush(planned, event, silence)
    planned.marks |= merging.open_window(event, setup.catalog, now)
    if event.subject and event.name in setup.catalog.resolvable and not event.from_outbox:
        event.open_key = resolving.open_key(event)
    return drop_opt_outs(planned, event, setup.catalog)


def _resolve(
    draft: Draft, setup: Setup, facts: Facts, opened: dict[UUID, Opened], now: datetime
) -> Plan | None:
    if (first := resolving.counterpart(draft.event, setup.catalog)) is None:
        return None
    key = resolving.open_key(first)
    if (ended := resolving.take_ended(draft.event, key, opened)) is None:
        return None
    draft.resolves = ended.events
    planned = resolving.plan_following(draft.event, first, ended, setup, facts)
    if key not in opened:
        planned.marks = dict.fromkeys(resolving.marks_of(first, setup), Mark(None, now))
    return planned


def _keys_of(event: Event, setup: Setup) -> Iterator[str]:
    for one in filter(None, (event, resolving.counterpart(event, setup.catalog))):
        yield from resolving.marks_of(one, setup)
