"""The pipeline's steps and its later passes on one draft, with the clock turned forward and no commit."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from apps.delivery import transitions
from apps.delivery.models import Hold, Line, Outcome
from apps.delivery.models.line import end_of_lane
from apps.dispatch.due.escalations import decide_escalations
from apps.dispatch.pipeline.caps import cap_keys
from apps.dispatch.pipeline.draft import Draft
from apps.dispatch.pipeline.plan import plan
from apps.dispatch.pipeline.release import quiet_until, release
from apps.dispatch.setup import Setup
from apps.events.models import Event
from apps.events.params import params_of
from apps.events.planning import Decision, Mark, Policy
from apps.events.reasons import Reason
from apps.explain.prior_state import Memory, allowances
from apps.routing import rights
from apps.routing.policy import POST

# Of each policy. One more decision counts the rest.
MOST_NAMED = 50


def rehearse(draft: Draft, setup: Setup, memory: Memory) -> None:
    """Take the draft to its end, as if nobody acknowledged and no other event came."""
    at = draft.event.created_at
    plan([draft], setup, memory.marks, memory.opened, at)
    marks: dict[str, Mark] = {}
    now: datetime | None = at
    while now:
        marks |= allowances(cap_keys([draft], now) - marks.keys(), now)
        marks |= release([draft], setup, marks, now)
        decide_escalations(draft, setup, now)
        now = _next_due(draft)
    for line in draft.lines:
        _check_rights(line, draft.event, setup)
        _meet_quiet_hours(line, draft.event, setup)
        transitions.rewind(line, at)


def _next_due(draft: Draft) -> datetime | None:
    """A line that waits for a summary has passed its gates, and has its time already."""
    held = [line.due_at for line in draft.lines if line.hold is Hold.RELEASE]
    return min(filter(None, [*held, *(one.due_at for one in draft.escalations)]), default=None)


def _meet_quiet_hours(line: Line, event: Event, setup: Setup) -> None:
    """A summary of the cap that falls due within quiet hours waits for their end."""
    capped = line.hold is Hold.HOURLY_CAP
    if capped and line.due_at and (morning := quiet_until(line, event, setup, line.due_at)):
        transitions.hold_for_summary(line, Hold.QUIET_HOURS, morning)


def _check_rights(line: Line, event: Event, setup: Setup) -> None:
    """A route's rights are checked as its line is tried, which is after the pipeline."""
    waiting = line.policy == Policy.ROUTE and line.outcome in (Outcome.SENDING, Outcome.BATCHING)
    if waiting and (reason := _barred(line, event, setup)):
        transitions.end(line, rights.outcome_of(reason), event.created_at, reason)


def _barred(line: Line, event: Event, setup: Setup) -> Reason | None:
    params, routing = params_of(line), setup.routing
    author = setup.facts.people.get(params["author"])
    if line.outcome == Outcome.BATCHING:
        automation = routing.automations.get(str(end_of_lane(line.lane)[1]))
        barred = rights.automation_barred(author, automation, event)
        return barred or (rights.runner_closed(automation, setup.facts.channels) if automation else None)
    if params["tool"] == POST:
        return rights.author_barred(author)
    return rights.tool_barred(author, routing.tools.get(params["tool"]))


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
