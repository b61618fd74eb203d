"""How well deliveries to each channel, connector and automation are going, from the lanes and the ledger."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Case, CharField, Count, Q, QuerySet, Value, When
from django.db.models.fields.json import KT
from django.db.models.functions import Cast, Concat

from apps.delivery import health, ledger
from apps.delivery.models import Contact, Device, Lane, Line, Outcome
from apps.delivery.models.line import CONTACT, DEVICE, automation_lane, channel_lane
from apps.events.planning import Policy
from apps.events.reasons import Reason
from apps.workspaces.models import GLOBAL, Workspace

RECENT = timedelta(hours=24)

# These lines are the fault of their route and not of their destination. An admin mends them by saving the
# routes or granting a tool.
_STOPPED_BY_ITS_ROUTE = Q(policy=Policy.ROUTE) & (
    Q(outcome=Outcome.REFUSED) | Q(reason__in=(Reason.ROUTE_DISABLED, Reason.AUTHOR_GONE))
)


@dataclass(slots=True)
class DeliveryHealth:
    """The defaults describe a destination with nothing wrong."""

    paused_until: datetime | None = None
    failing_since: datetime | None = None
    # Whether it has failed for five minutes with no delivery.
    is_down: bool = False
    # How many of its lines wait for a retry.
    retrying: int = 0
    # How many have ended undelivered and can be replayed: in all, and within `RECENT`.
    ended: int = 0
    ended_recently: int = 0


def routes_key(workspace_id: int) -> str:
    """Stands in for a lane's key, to count the lines that a workspace's routes stopped themselves."""
    return f"routes:{workspace_id}"


def health_by_lane(workspaces: QuerySet[Workspace], now: datetime) -> dict[str, DeliveryHealth]:
    """Any key may be looked up in the result: a lane with nothing wrong gives the defaults.

    A line to a device or a contact is counted under its channel's lane, and not under its own.
    """
    by_lane = defaultdict[str, DeliveryHealth](DeliveryHealth)
    for lane, until in Lane.objects.filter(paused_until__gt=now).values_list("key", "paused_until"):
        by_lane[lane].paused_until = until
    for lane, since in health.failing_lanes(now).items():
        by_lane[lane].failing_since = since
        # Channels are judged in the next loop, by the same test that decides when their admins are told.
        by_lane[lane].is_down = not lane.startswith("channel:") and now - since >= health.FAILING_AFTER
    for failing in health.failing_channels(now):
        entry = by_lane[channel_lane(failing.channel.pk)]
        entry.failing_since, entry.is_down = failing.since, True
    for group in _stopped_lines(workspaces, now):
        entry = by_lane[_key_of(group)]
        entry.retrying += group["to_retry"]
        entry.ended += group["ended"]
        entry.ended_recently += group["ended_recently"]
    return by_lane


def _stopped_lines(workspaces: QuerySet[Workspace], now: datetime) -> Iterator[dict[str, Any]]:
    """Counts of the lines that wait for a retry or a replay, grouped by where they lead.

    A preset's lines are counted for their bridge, which belongs to Global, and not for the event's workspace.
    """
    selections = [Line.objects.filter(workspace__in=workspaces).exclude(policy=Policy.PRESET)]
    if workspaces.filter(slug=GLOBAL).exists():
        selections.append(ledger.preset_lines())
    for lines in selections:
        for stopped in ledger.stopped(
            lines.exclude(_to_a_removed(Device, DEVICE) | _to_a_removed(Contact, CONTACT))
        ):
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


def _to_a_removed(model: type[Device | Contact], prefix: str) -> Q:
    """Such a line can never be replayed, and leaves an admin nothing to mend."""
    lanes = model.objects.values(lane=Concat(Value(prefix), Cast("pk", CharField())))
    return Q(lane__startswith=prefix) & ~Q(lane__in=lanes)


def _key_of(group: dict[str, Any]) -> str:
    if group["by_its_route"]:
        return routes_key(group["workspace"])
    # A line that is bundled in a run has no lane, and names its automation in its `params`.
    if group["automation"]:
        return automation_lane(group["automation"])
    return channel_lane(group["channel"]) if group["channel"] else group["own_lane"]
