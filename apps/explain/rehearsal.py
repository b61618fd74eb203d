"""The pipeline's steps and its later passes on one draft, with the clock turned forward and no commit."""

from datetime import datetime

from apps.delivery import transitions
from apps.delivery.models import Hold, Line, Outcome
from apps.delivery.models.line import end_of_lane
from apps.dispatch.due.escalations import settle_escalations
from apps.dispatch.pipeline.caps import cap_keys
from apps.dispatch.pipeline.draft import Draft
from apps.dispatch.pipeline.plan import plan
from apps.dispatch.pipeline.release import quiet_until, release
from apps.dispatch.setup import Setup
from apps.events.models import Event
from apps.events.params import params_of
from apps.events.planning import Mark, Policy
from apps.events.reasons import Reason
from apps.explain.memory import Memory, allowances
from apps.routing import rights
from apps.routing.policy import POST


def rehearse(draft: Draft, setup: Setup, memory: Memory) -> None:
    """Take the draft to its end, as if nobody acknowledged and no other event came."""
    at = draft.event.created_at
    plan([draft], setup, memory.marks, memory.opened, at)
    marks: dict[str, Mark] = {}
    now: datetime | None = at
    while now:
        marks |= allowances(cap_keys([draft], now) - marks.keys(), now)
        marks |= release([draft], setup, marks, now)
        settle_escalations(draft, setup, now)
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
