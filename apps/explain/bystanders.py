"""The routes, presets and rules that an event never reaches, and that therefore decide nothing about it."""

from collections.abc import Iterator
from dataclasses import replace

from apps.dispatch.setup import Setup
from apps.events.models import Event
from apps.events.planning import Decision, Policy
from apps.events.reasons import Reason

# Of each policy. One more decision counts the rest.
MOST_NAMED = 50


def bystanders(event: Event, setup: Setup) -> Iterator[Decision]:
    if event.merged_into:
        return
    decided = {(one["policy"], one["policy_id"]) for one in event.decisions}
    for everyone in (_routes(setup), _presets(setup), _rules(event, setup)):
        others = [_of_a_personal(one) if event.private else one for one in everyone]
        others = [one for one in others if (one.policy, one.policy_id) not in decided]
        yield from others[:MOST_NAMED]
        if rest := others[MOST_NAMED:]:
            yield Decision(rest[0].policy, f"{len(rest):,} more", "None is for this event.", rest[0].reason)


def _routes(setup: Setup) -> Iterator[Decision]:
    for route in setup.routing.routes:
        if route.match.name:
            yield route.says("The event's name does not match the route's.", Reason.OTHER_EVENT)
        else:
            yield route.says(Reason.OTHER_SOURCE.label, Reason.OTHER_SOURCE)


def _presets(setup: Setup) -> Iterator[Decision]:
    presets = {preset.id: preset for family in setup.presets.by_family.values() for preset in family}
    for preset in presets.values():
        yield preset.says(Reason.OTHER_EVENT, f"The preset is for {', '.join(preset.events)}.")


def _rules(event: Event, setup: Setup) -> Iterator[Decision]:
    """Those of the event's own family come first: one of them may be the rule that was expected."""
    family = event.name.partition(".")[0]
    for rule in sorted(setup.rules.by_id.values(), key=lambda one: one.event.partition(".")[0] != family):
        if event.from_outbox and rule.event == event.name:
            yield rule.says("No rule sees an event from a connector's outbox.", Reason.OTHER_SOURCE)
        else:
            yield rule.says(f"The rule is for {rule.event}.", Reason.OTHER_EVENT)


def _of_a_personal(decision: Decision) -> Decision:
    detail = f"The event is personal, so no {Policy(decision.policy).value} sees it."
    return replace(decision, detail=detail, reason=Reason.PRIVATE)
