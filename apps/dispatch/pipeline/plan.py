"""The plan step: decides where each event should go, and gives its draft a line for each place.

`_plan_event` shows the order. Nothing here writes, sends or reads the clock, so Explain and backtests can run
the same code.
"""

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


def plan(
    drafts: Iterable[Draft],
    setup: Setup,
    marks: dict[str, Mark],
    open_firings: dict[UUID, OpenFirings],
    now: datetime,
) -> dict[str, Mark]:
    """Give each draft its lines, escalations and decisions. Returns the marks that changed.

    Each draft sees the marks as the drafts before it have left them. That is how a repeat merges into an
    event of the same batch.
    """
    changed: dict[str, Mark] = {}
    facts, open_firings = replace(setup.facts, marks=ChainMap(changed, marks)), dict(open_firings)
    for draft in drafts:
        planned = _plan_event(draft, setup, facts, open_firings, now)
        changed.update(planned.marks)
        draft.add_plan(planned, now)
    return changed


def mark_keys(drafts: Iterable[Draft], setup: Setup) -> set[str]:
    """The keys of the marks that `plan` may read or change. The caller locks them first."""
    return {key for draft in drafts for key in _mark_keys_for(draft.event, setup)}


def _mark_keys_for(event: Event, setup: Setup) -> Iterator[str]:
    """A resolve needs its firing's marks as well as its own, because it clears them."""
    for one in filter(None, (event, resolving.as_firing(event, setup.catalog))):
        yield from resolving.mark_keys_of(one, setup)


def _plan_event(
    draft: Draft, setup: Setup, facts: Facts, open_firings: dict[UUID, OpenFirings], now: datetime
) -> Plan:
    event = draft.event
    silence = setup.silences.covering(event, now)
    event.silenced = silence is not None

    # 1. A resolve goes where its firing went. A repeat merges into the first event and goes nowhere.
    #    Any other event goes where the catalog's matrix says.
    if following := _plan_resolve(draft, setup, facts, open_firings, now):
        planned = following
    elif merging.merge(event, setup.catalog, facts, now):
        return Plan(decisions=[Decision(Policy.CATALOG, event.name, Reason.MERGED.label, Reason.MERGED)])
    else:
        planned = setup.catalog.plan(event, facts, now)

    # 2. Routes, presets and rules add to that.
    for policy in setup.policies:
        planned.extend(policy.plan(event, facts, now))

    # 3. Muting takes sends away again, whichever policy asked for them.
    spare_failing_channel(planned, event)
    if silence:
        _apply_silence(planned, event, silence)
    drop_opt_outs(planned, event, setup.catalog)

    # 4. Leave what later events need to merge into this one or to resolve it.
    planned.marks |= merging.open_window(event, setup.catalog, now)
    if event.subject and event.name in setup.catalog.resolvable and not event.from_outbox:
        event.open_key = resolving.open_key(event)
    return planned


def _plan_resolve(
    draft: Draft, setup: Setup, facts: Facts, open_firings: dict[UUID, OpenFirings], now: datetime
) -> Plan | None:
    """If the event resolves open firings, plan its lines to those who were told of them."""
    if (firing := resolving.as_firing(draft.event, setup.catalog)) is None:
        return None
    key = resolving.open_key(firing)
    if (ended := resolving.take_ended(draft.event, key, open_firings)) is None:
        return None
    draft.resolves = ended.events
    planned = resolving.plan_following(draft.event, firing, ended, setup, facts)
    if key not in open_firings:
        # No firing stays open. Its cooldowns and merge window end, so that the next firing is sent as news.
        planned.marks = dict.fromkeys(resolving.mark_keys_of(firing, setup), Mark(None, now))
    return planned


# --- Muting


def drop_opt_outs(plan: Plan, event: Event, catalog: Catalog) -> Plan:
    """Remove the intents for people who have turned that channel off for the event's type.

    They get no line. Each policy records one decision for a channel, which lists all those people.
    """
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


def silence_decision(policy: Policy, name: str, silence: Silence) -> Decision:
    detail = f"A silence by {silence.author.username} covers it."
    return Decision(policy, name, detail, Reason.SILENCED, silence_id=silence.pk)


def _apply_silence(plan: Plan, event: Event, silence: Silence) -> None:
    """Skip what would leave notifyhub, and start no escalation and no cooldown.

    In-app lines stay, and the release step makes their items already read. The lines of a resolve stay too,
    because whoever heard of the firing should hear of its end.
    """
    if not (plan.intents and all(map(_follows_unsilenced_firing, plan.intents))):
        plan.decisions.append(silence_decision(Policy.CATALOG, event.name, silence))
    plan.intents = [
        replace(one, skip=Reason.SILENCED) if _is_stopped_by_silence(one) else one for one in plan.intents
    ]
    plan.timers = []
    # A mark without a value clears an earlier one, which a silenced resolve must still do.
    plan.marks = {key: mark for key, mark in plan.marks.items() if mark.value is None}


def _is_stopped_by_silence(intent: Intent) -> bool:
    """A line whose channel or route is off counts too, since a replay could send it later."""
    if intent.skip not in (None, Reason.CHANNEL_OFF, Reason.ROUTE_DISABLED):
        return False
    in_app = isinstance(intent.channel, ChannelFact) and intent.channel.kind == IN_APP
    return not in_app and "follows" not in (intent.params or ())


def _follows_unsilenced_firing(intent: Intent) -> bool:
    return params_of(intent).get("silently") is False
