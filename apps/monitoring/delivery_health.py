"""How deliveries to each channel, connector and automation stand, by the lanes and the ledger."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Case, CharField, Count, Q, QuerySet, Value, When
from django.db.models.fields.json import KT
from django.db.models.functions import Cast, Concat

from apps.delivery import health, ledger
from apps.delivery.models import Device, Lane, Line, Outcome
from apps.delivery.models.line import automation_lane, channel_lane
from apps.events.planning import Policy
from apps.events.reasons import Reason
from apps.workspaces.models import GLOBAL, Workspace

RECENT = timedelta(hours=24)

# Saving the routes or granting a tool mends these, whatever the line leads to.
_STOPPED_BY_ITS_ROUTE = Q(policy=Policy.ROUTE) & (
    Q(outcome=Outcome.REFUSED) | Q(reason__in=(Reason.ROUTE_DISABLED, Reason.AUTHOR_GONE))
)


@dataclass(slots=True)
class Flow:
    paused_until: datetime | None = None
    failing_since: datetime | None = None
    # Whether it has failed for five minutes with no delivery.
    is_down: bool = False
    # Its lines that wait for a retry, and those that have ended and wait for a replay.
    retrying: int = 0
    ended: int = 0
    ended_recently: int = 0


def routes_key(workspace_id: int) -> str:
    """The routes have no lane, so the lines that they stopped themselves are counted under this key."""
    return f"routes:{workspace_id}"


def flows_at(workspaces: QuerySet[Workspace], now: datetime) -> dict[str, Flow]:
    """By lane. Any key may be asked for. A push counts for its channel, and not for its device."""
    flows = defaultdict[str, Flow](Flow)
    for lane, until in Lane.objects.filter(paused_until__gt=now).values_list("key", "paused_until"):
        flows[lane].paused_until = until
    for lane, since in health.failing_lanes(now).items():
        flows[lane].failing_since = since
        # A channel has a rule of its own, by which its admins are told.
        flows[lane].is_down = not lane.startswith("channel:") and now - since >= health.FAILING_AFTER
    for failing in health.failing_channels(now):
        flow = flows[channel_lane(failing.channel.pk)]
        flow.failing_since, flow.is_down = failing.since, True
    for group in _stopped_lines(workspaces, now):
        flow = flows[_key_of(group)]
        flow.retrying += group["to_retry"]
        flow.ended += group["ended"]
        flow.ended_recently += group["ended_recently"]
    return flows


def _stopped_lines(workspaces: QuerySet[Workspace], now: datetime) -> Iterator[dict[str, Any]]:
    """A preset's lines count for their bridge, which is Global's, and not for the event's workspace."""
    selections = [Line.objects.filter(workspace__in=workspaces).exclude(policy=Policy.PRESET)]
    if workspaces.filter(slug=GLOBAL).exists():
        selections.append(ledger.preset_lines())
    for lines in selections:
        for stopped in ledger.stopped(lines.exclude(_to_a_removed_device())):
            yield from stopped.values(
                "workspace",
                "channel",
                by_its_route=Case(When(_STOPPED_BY_ITS_ROUTE, True), default=False),
                automation=Cast(KT("params__automation"), CharField()),
                own_lane=Case(When(channel=None, then="lane"), default=Value("")),
            ).annotate(
                to_retry=Count("pk", filter=Q(outcome=Outcome.SENDING)),
                ended=Count("pk", filter=~Q(outcome=Outcome.SENDING)),
                ended_recently=Count("pk", filter=Q(settled_at__gte=now - RECENT)),
            )


def _to_a_removed_device() -> Q:
    """Such a line can never be replayed, and leaves an admin nothing to mend."""
    lanes = Device.objects.values(lane=Concat(Value("device:"), Cast("pk", CharField())))
    return Q(lane__startswith="device:") & ~Q(lane__in=lanes)


def _key_of(group: dict[str, Any]) -> str:
    if group["by_its_route"]:
        return routes_key(group["workspace"])
    # A line that is bundled in a run has no lane, and names its automation in its `params`.
    if group["automation"]:
        return automation_lane(group["automation"])
    return channel_lane(group["channel"]) if group["channel"] else group["own_lane"]
