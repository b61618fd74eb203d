"""The check before a replay. It asks what the send will ask, so that a line that is counted also goes."""

from functools import cache

from apps.delivery.models import channel_lane
from apps.delivery.models.line import device_lane
from apps.delivery.replay.verdicts import Case, ChannelStates, Obstacle, Resend
from apps.dispatch.eligibility import why_ineligible
from apps.dispatch.setup import current_setup
from apps.events.planning import PUSH, Policy
from apps.events.reasons import Reason
from apps.routing.replays import RouteCheck


class ReplayCheck:
    """It serves one replay's plan, and reads each workspace's settings once."""

    def __init__(self, channels: ChannelStates) -> None:
        self._channels = channels
        self._setup = cache(current_setup)
        self._routes = cache(self._route_check)

    def __call__(self, case: Case) -> Resend | Obstacle:
        line = case.line
        if line.policy == Policy.ROUTE:
            return self._routes(line.workspace_id).verdict_on(case)
        channel, closed = self._channels.channel(line.channel_id), self._channels.closed(line.channel_id)
        if closed or channel is None:
            return closed or Obstacle.for_good(Reason.CHANNEL_GONE)
        if not channel.personal:
            return Resend((channel_lane(channel.pk),))
        setup = self._setup(line.workspace_id)
        devices = tuple(map(device_lane, setup.facts.devices.get(line.recipient_id or 0, ())))
        if channel.kind == PUSH and case.lane and case.lane not in devices:
            detail = "The device was removed, so there is nowhere to send to."
            return Obstacle(Reason.DEVICE_GONE.value, detail, lasting=True)
        if reason := why_ineligible(line, line.event, channel.as_fact(), setup):
            return Obstacle.for_good(reason)
        if channel.kind == PUSH:
            return Resend((case.lane,) if case.lane else devices)
        return Resend((channel_lane(channel.pk),))

    def _route_check(self, workspace_id: int) -> RouteCheck:
        setup = self._setup(workspace_id)
        return RouteCheck(setup.routing, setup.facts.people, self._channels)
