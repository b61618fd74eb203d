"""What people have asked not to get, applied to every policy's intents alike."""

from collections import defaultdict

from apps.catalog.policy import Catalog
from apps.events.models import Event
from apps.events.planning import ChannelFact, Decision, Plan, Policy
from apps.events.reasons import Reason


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
