"""Silences, and what people have asked not to get, applied to every policy's intents alike."""

from collections import defaultdict
from dataclasses import replace

from apps.catalog.policy import Catalog
from apps.events.models import Event
from apps.events.params import params_of
from apps.events.planning import IN_APP, ChannelFact, Decision, Intent, Plan, Policy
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
