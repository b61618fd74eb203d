"""An automation's lane. Each line in it leads the bundle of one run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from apps.delivery import failures
from apps.delivery.bundles import bundled_lines
from apps.delivery.courier.types import Claim, ClaimResult, Destination, Send, Skip
from apps.delivery.models import Channel, Line
from apps.delivery.models.line import automation_lane, channel_lane
from apps.dispatch.setup import Setup, current_setup
from apps.events.models import Event
from apps.events.reasons import Reason
from apps.routing import rights
from apps.routing.models import Automation
from apps.routing.runs import announce_failed_run, announce_missing_runner, item_of
from apps.worker.destinations.channels import DeadEnd, why_closed
from apps.worker.destinations.messages import events_of, message_of, send_on
from apps.worker.destinations.routes import TOOL_TERMS, TOOL_WAITS, Caller, author_of, rendered, skip_line

# A run can be megabytes, and each starts an agent.
MOST_RUNS_AT_ONCE = 4


def find_automations(ids: list[int]) -> Iterator[Destination]:
    automations = Automation.objects.select_related("channel").in_bulk(ids)
    for pk in ids:
        automation = automations.get(pk)
        yield (
            AutomationLane(automation) if automation else DeadEnd(automation_lane(pk), Reason.AUTOMATION_GONE)
        )


class AutomationLane(Destination):
    def __init__(self, automation: Automation) -> None:
        self._automation = automation
        self._channel: Channel | None = None if automation.tool else automation.channel
        self.lane = automation_lane(automation.pk)
        self.terms = replace(TOOL_TERMS, most_at_once=MOST_RUNS_AT_ONCE)
        if channel := self._channel:
            self.terms = replace(
                self.terms,
                timeout_seconds=channel.timeout_seconds,
                rate_per_second=channel.rate_per_second,
                shared_lane=channel_lane(channel.pk),
            )

    def prepare(self, claims: Sequence[Claim]) -> list[Send | Skip]:
        setup = current_setup(self._automation.workspace_id)
        events, bundled = events_of(claims), bundled_lines(claims)
        prepared = [
            self._run(claim, events[claim.event_id], bundled[claim.line_id], setup) for claim in claims
        ]
        for one in prepared:
            if isinstance(one, Skip):
                announce_missing_runner(self._automation, one.reason)
        return prepared

    def report(self, undelivered: Sequence[ClaimResult]) -> None:
        if self._channel:
            failures.turn_off_if_gone(self._channel, undelivered)
        failures.report_routes([result.claim.line_id for result in undelivered])
        for result in undelivered:
            announce_failed_run(self._automation, result.claim.params["run"], result.outcome)

    def _run(self, claim: Claim, first: Event, bundled: Sequence[Line], setup: Setup) -> Send | Skip:
        if reason := self._barred(claim, setup):
            return skip_line(claim, reason, bundled)
        automation, run_id = self._automation, claim.params["run"]
        # Two routes may have sent the same event.
        events = {event.uid: event for event in (first, *(line.event for line in bundled))}
        items = [item_of(event) for event in events.values()]
        run = {"automation": str(automation.pk), "run": str(run_id), "items": items}
        # The id names the run, because after a replay the same line may lead a run with other items.
        message = replace(message_of(claim, first), delivery_id=f"run_{first.uid.hex}_{run_id}", payload=run)
        if self._channel:
            return send_on(self._channel, claim, message, TOOL_WAITS)
        arguments = rendered(automation.input, message) | run
        return Caller(setup).call(claim, automation.tool, arguments, message.delivery_id)

    def _barred(self, claim: Claim, setup: Setup) -> Reason | None:
        automation = self._automation
        reason = rights.automation_barred(author_of(claim, setup), automation)
        if reason is Reason.AUTOMATION_OFF and automation.tripped_at:
            reason = None  # A later run turned it off by passing the allowance. This one was within it.
        return reason or (None if automation.tool else why_closed(self._channel))
