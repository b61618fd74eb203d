"""Asking the policies. Nothing here writes, sends or reads the clock."""

from collections import ChainMap, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from uuid import UUID

from apps.catalog import merging
from apps.catalog.policy import Catalog
from apps.delivery.health import spare_failing_channel
from apps.dispatch.pipeline import resolving
from apps.dispatch.pipeline.draft import Draft
from apps.dispatch.pipeline.resolving import OpenFirings
from apps.dispatch.setup import Setup
from apps.events.models import Event
from apps.events.params import params_of
from apps.events.planning import IN_APP, ChannelFact, Decision, Facts, Intent, Mark, Plan, Policy
from apps.events.reasons import Reason
from apps.silences.models import Silence


def hush(plan: Plan, event: Event, silence: Silence) -> None:
    """Skip the outside sends, but those that follow a resolved event. Start no clock and no cooldown."""
    if not (plan.intents and all(map(_follows_aloud, plan.intents))):
        plan.decisions.append(silenced(Policy.CATALOG, event.name, silence))
    plan.intents = [replace(one, skip=Reason.SILENCED) if _is_loud(one) else one for one in plan.intents]
    plan.timers = []
    plan.marks = {key: mark for key, mark in plan.marks.items() if mark.value is None}


def silenced(policy: Policy, name: str, silence: Silence) -> Decision:
    detail = f"A silence by {silence.author.username} covers it."
    return Decision(policy, name, detail, Reason.SILENCED, silence_id=silence.pk)


def _is_loud(intent: Intent) -> bool:
    """Whether it would go out, now or by a replay once its channel or route is on again."""
    if intent.skip not in (None, Reason.CHANNEL_OFF, Reason.ROUTE_DISABLED):
        return False
    in_app = isinstance(intent.channel, ChannelFact) and intent.channel.kind == IN_APP
    return not in_app and "follows" not in (intent.params or ())


def _follows_aloud(intent: Intent) -> bool:
    return params_of(intent).get("silently") is False


def drop_opt_outs(plan: Plan, event: Event, catalog: Catalog) -> Plan:
    """However many people turned it off, a channel gets one decision."""
    kept = []
    declined: dict[tuple[Policy, int | None, str, str], list[int]] = defaultdict(list)
    for intent in plan.intents:
        person = intent.recipient_id
        if (
            person
            and isinstance(intent.channel, ChannelFact)
            and catalog.opted_out(person, event.type, intent.channel)
        ):
            declined[intent.policy, intent.policy_id, intent.name, intent.channel.name].append(person)
        else:
            kept.append(intent)
    plan.intents = kept
    for (policy, policy_id, name, channel), people in declined.items():
        who = "One person has" if len(people) == 1 else f"{len(people)} people have"
        detail = f"{who} turned {channel} off for {event.type}."
        plan.decisions.append(
            Decision(policy, name, detail, Reason.OPTED_OUT, channel, tuple(people), policy_id)
        )
    return plan


def mark_keys(drafts: Iterable[Draft], setup: Setup) -> set[str]:
    """The marks that planning these events may read or change."""
    return {key for draft in drafts for key in _keys_of(draft.event, setup)}


def plan(
    drafts: Iterable[Draft],
    setup: Setup,
    marks: dict[str, Mark],
    opened: dict[UUID, OpenFirings],
    now: datetime,
) -> dict[str, Mark]:
    """Give each draft its lines and decisions, and return the changed marks, which later drafts see too."""
    changed: dict[str, Mark] = {}
    facts, opened = replace(setup.facts, marks=ChainMap(changed, marks)), dict(opened)
    for draft in drafts:
        planned = _plan_event(draft, setup, facts, opened, now)
        changed.update(planned.marks)
        draft.adopt(planned, now)
    return changed


def _plan_event(
    draft: Draft, setup: Setup, facts: Facts, opened: dict[UUID, OpenFirings], now: datetime
) -> Plan:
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
    draft: Draft, setup: Setup, facts: Facts, opened: dict[UUID, OpenFirings], now: datetime
) -> Plan | None:
    if (first := resolving.as_firing(draft.event, setup.catalog)) is None:
        return None
    key = resolving.open_key(first)
    if (ended := resolving.take_ended(draft.event, key, opened)) is None:
        return None
    draft.resolves = ended.events
    planned = resolving.plan_following(draft.event, first, ended, setup, facts)
    if key not in opened:
        planned.marks = dict.fromkeys(resolving.mark_keys_of(first, setup), Mark(None, now))
    return planned


def _keys_of(event: Event, setup: Setup) -> Iterator[str]:
    for one in filter(None, (event, resolving.as_firing(event, setup.catalog))):
        yield from resolving.mark_keys_of(one, setup)
