"""A channel's lane: every team channel, and email."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from uuid import UUID

from apps.base.bulk import load
from apps.delivery import troubles
from apps.delivery.courier.results import CHANNEL_WAITS, TOOL_WAITS
from apps.delivery.courier.work import Claim, Destination, Result, Send, Skip, Terms
from apps.delivery.message import Message
from apps.delivery.models import Channel, channel_lane
from apps.dispatch.setup import Setup, current_setup
from apps.events.models import Event
from apps.events.planning import Policy
from apps.events.reasons import Reason
from apps.worker.destinations import routes
from apps.worker.destinations.dead_end import DeadEnd
from apps.worker.destinations.messages import message_of, send_on
from apps.worker.destinations.readers import check_readers
from apps.worker.destinations.summaries import messages_for
from apps.workspaces import workspaces


def find(ids: list[int]) -> Iterator[Destination]:
    channels = load(Channel, ids)
    for pk in ids:
        reason = why_closed(channels.get(pk))
        yield DeadEnd(channel_lane(pk), reason) if reason else OpenChannel(channels[pk])


def why_closed(channel: Channel | None) -> Reason | None:
    if channel is None:
        return Reason.CHANNEL_GONE
    # Suppression comes first: it is a choice, while a line skipped for a channel that is off can be replayed.
    if channel.notification_suppress:
        return Reason.SUPPRESSED
    return Reason.CHANNEL_OFF if channel.off_because else None


def _orphans(claims: Sequence[Claim], events: Mapping[UUID, Event]) -> dict[int, Skip]:
    """By line id. A deleted workspace takes its own channels along, but not the bridges."""
    of_presets = [claim for claim in claims if claim.policy == Policy.PRESET]
    deleted = set(workspaces.deleted().values_list("pk", flat=True)) if of_presets else set()
    return {
        claim.line_id: Skip(claim, Reason.NOT_ELIGIBLE)
        for claim in of_presets
        if claim.event_id not in events or events[claim.event_id].workspace_id in deleted
    }


class OpenChannel:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.lane = channel_lane(channel.pk)
        kind = channel.traits
        self.terms = Terms(channel.timeout_seconds, channel.rate_per_second, most_singly=kind.most_singly)
        if kind.most_at_once:
            self.terms = replace(self.terms, most_at_once=kind.most_at_once())

    def prepare(self, claims: Sequence[Claim]) -> Sequence[Send | Skip]:
        return [self._step(claim, message) for claim, message in messages_for(claims, self, self._check)]

    def report(self, undelivered: Sequence[Result]) -> None:
        troubles.report(self.channel, undelivered)

    def _check(self, claims: Sequence[Claim], events: Mapping[UUID, Event]) -> Sequence[Message | Skip]:
        if self.channel.personal:
            return check_readers(self.channel, claims, events)
        orphans = _orphans(claims, events)
        routed = any(claim.policy == Policy.ROUTE for claim in claims)
        setup = current_setup(self.channel.workspace_id) if routed else None
        return [
            orphans.get(claim.line_id) or _to_team(claim, events[claim.event_id], setup) for claim in claims
        ]

    def _step(self, claim: Claim, message: Message | Skip) -> Send | Skip:
        if isinstance(message, Skip):
            return message
        as_a_tool = claim.policy == Policy.ROUTE and not claim.carries
        return send_on(self.channel, claim, message, TOOL_WAITS if as_a_tool else CHANNEL_WAITS)


def _to_team(claim: Claim, event: Event, setup: Setup | None) -> Message | Skip:
    return (
        routes.post(claim, event, setup)
        if setup and claim.policy == Policy.ROUTE
        else message_of(claim, event)
    )
