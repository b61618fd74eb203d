"""The check before a replay. It asks what the send will ask, so that a line that is counted also goes."""

from functools import cache

from apps.delivery.lanes import lanes_to
from apps.delivery.models import Channel, channel_lane
from apps.delivery.models.line import PERSONAL_LANES
from apps.delivery.replay.verdicts import Case, ChannelStates, Obstacle, Resend
from apps.dispatch.eligibility import why_ineligible
from apps.dispatch.setup import current_setup
from apps.events.planning import PUSH, Policy
from apps.events.reasons import Reason
from apps.routing.replays import RouteCheck

_DEVICE_GONE = Obstacle(
    Reason.DEVICE_GONE.value, "The device was removed, so there is nowhere to send to.", lasting=True
)


class ReplayCheck:
    """It serves one replay's plan, and reads each workspace's settings once."""

    def __init__(self, channels: ChannelStates) -> None:
        self._channels = channels
        self._setup = cache(current_setup)
        self._fact = cache(Channel.as_fact)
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
        fact = self._fact(channel)
        lanes = tuple(lanes_to(line.recipient_id, fact, setup.facts))
        if case.lane.startswith(PERSONAL_LANES) and case.lane not in lanes:
            return _DEVICE_GONE if channel.kind == PUSH else Obstacle.for_good(Reason.CONTACT_GONE)
        if reason := why_ineligible(line, line.event, fact, setup):
            return Obstacle.for_good(reason)
        return Resend((case.lane,) if case.lane in lanes else lanes)

    def _route_check(self, workspace_id: int) -> RouteCheck:
        setup = self._setup(workspace_id)
        return RouteCheck(setup.routing, setup.facts.people, self._channels)
