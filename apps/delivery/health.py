"""Which lanes and channels are failing, and since when.

The courier writes that on each lane's row. A periodic job reads it, and tells the admins once when a channel
has failed for five minutes, and again when that is over.
"""

from dataclasses import dataclass, replace
from datetime import datetime

from django.db import transaction
from django.db.models import Count, F, Min, QuerySet

from apps.delivery import lanes
from apps.delivery.failures import page_of
from apps.delivery.ledger import RETRYING
from apps.delivery.models import Channel, ChannelOutage, Lane, Line, Outcome, channel_lane
from apps.delivery.models.lane import FAILING_AFTER
from apps.delivery.models.line import IN_A_PERSONAL_LANE, PERSONAL_LANES, end_of_lane
from apps.events.models import Event
from apps.events.planning import PHONE, PUSH, Intent, Plan, Target
from apps.events.reasons import Reason
from apps.workspaces import workspaces
from apps.workspaces.models import Workspace
from apps.workspaces.notices import announce


@dataclass(frozen=True, slots=True)
class FailingChannel:
    channel: Channel
    since: datetime


def failing_channels(now: datetime, workspace: Workspace | None = None) -> list[FailingChannel]:
    """The channels that are on and have failed for five minutes with no delivery, the longest first."""
    lanes = Lane.objects.filter(
        key__startswith="channel:",
        failing_since__isnull=False,
        failing_since__lte=now - FAILING_AFTER,
        failing_until__gte=F("failing_since") + FAILING_AFTER,
    )
    since = {end_of_lane(key)[1]: time for key, time in _since(lanes).items()}
    channels = Channel.objects.filter(pk__in=since).exclude(workspace__in=workspaces.deleted())
    if workspace:
        channels = channels.filter(workspace=workspace)
    failing = [
        FailingChannel(channel, since[channel.pk])
        for channel in channels.select_related("workspace")
        if is_in_use(channel)
    ]
    return sorted(failing, key=lambda one: (one.since, one.channel.pk))


def failing_lanes(now: datetime) -> dict[str, datetime]:
    """By key, since when each lane has failed that has a retry to come, or failed a moment ago."""
    lanes = Lane.objects.filter(failing_since__isnull=False, failing_until__gt=now - FAILING_AFTER)
    return _since(lanes)


def is_in_use(channel: Channel) -> bool:
    return not (channel.off_because or channel.notification_suppress)


def _since(lanes: QuerySet[Lane]) -> dict[str, datetime]:
    return {key: since for key, since in lanes.values_list("key", "failing_since") if since}


FAILING, RECOVERED = "system.channel_failing", "system.channel_recovered"
# How many people's lanes must fail before their channel does. One device says nothing about the others.
# One contact is enough, since what makes its line wait for a retry is the gateway, which others share.
FEWEST_FAILING = {PUSH: 2, PHONE: 1}


def watch_channels(now: datetime) -> None:
    """A periodic job, so that the notice comes on time even if no attempt falls near it."""
    _forget_unused_channels(now)
    _judge_push_and_phone(now)
    failing = {one.channel.pk: one for one in failing_channels(now)}
    for outage in ChannelOutage.objects.all():
        if failing.pop(outage.channel_id, None) is None:
            _end(outage)
    for one in failing.values():
        _begin(one.channel, one.since, now)


def spare_failing_channel(plan: Plan, event: Event) -> None:
    """No policy sends the notice down the channel that it is about, where it would arrive only afterwards."""
    if event.name == FAILING and event.is_notice:
        plan.intents = [
            replace(one, skip=one.skip or Reason.CHANNEL_FAILING) if _is_about(event, one) else one
            for one in plan.intents
        ]


def _is_about(event: Event, intent: Intent) -> bool:
    to = intent.channel
    return str(to.channel_id if isinstance(to, Target) else to.id) == event.data.get("channel_id")


def _forget_unused_channels(now: datetime) -> None:
    """Clear the failures of channels that are off or deleted, so that one turned on again starts afresh."""
    keys = Lane.objects.filter(key__startswith="channel:", failing_since__isnull=False).values_list("key")
    ids = {end_of_lane(key)[1] for (key,) in keys}
    in_use = {channel.pk for channel in Channel.objects.filter(pk__in=ids) if is_in_use(channel)}
    if unused := ids - in_use:
        with lanes.changing([channel_lane(pk) for pk in unused], now) as rows:
            for lane in rows:
                lanes.end_failures(lane, now)


def _judge_push_and_phone(now: datetime) -> None:
    """Their lines go down the lanes of devices and contacts, so these channels' own rows are written here."""
    if not any(key.startswith(PERSONAL_LANES) for key in failing_lanes(now)):
        return
    retrying = Line.objects.filter(RETRYING, IN_A_PERSONAL_LANE)
    for channel in Channel.objects.filter(kind__in=FEWEST_FAILING, pk__in=retrying.values("channel")):
        if is_in_use(channel) and (since := _nothing_arrived_since(channel)):
            with lanes.changing([channel_lane(channel.pk)], now) as [lane]:
                if not lane.has_failed_for_long:
                    lane.failing_since = max(since, lane.recovered_at or since)
                lane.failing_until = now


def _nothing_arrived_since(channel: Channel) -> datetime | None:
    """Since when enough devices or contacts have failed, with nothing later arriving on any."""
    lines = Line.objects.filter(workspace=channel.workspace_id, channel_name=channel.name, channel=channel)
    stuck = lines.filter(RETRYING, IN_A_PERSONAL_LANE)
    if arrived := lines.filter(outcome=Outcome.DELIVERED).only("created_at").order_by("-pk").first():
        stuck = stuck.filter(created_at__gt=arrived.created_at)
    devices = Lane.objects.filter(key__in=stuck.values("lane"), failing_since__isnull=False)
    found = devices.aggregate(count=Count("*"), since=Min("failing_since"))
    first = stuck.aggregate(first=Min("created_at"))["first"]
    return max(found["since"], first) if first and found["count"] >= FEWEST_FAILING[channel.kind] else None


@transaction.atomic
def _begin(channel: Channel, since: datetime, now: datetime) -> None:
    """The notice may go out on any channel, so it holds no event's text and nothing that a receiver said."""
    # A channel that was renamed in mid-outage still goes by its old name, which this one may have taken.
    taken = ChannelOutage.objects.filter(workspace=channel.workspace, subject=channel.name).exists()
    fields = {"workspace": channel.workspace, "subject": f"channel/{channel.pk}" if taken else channel.name}
    outage, new = ChannelOutage.objects.get_or_create(fields | {"since": since}, channel_id=channel.pk)
    if new:
        announce(
            channel.workspace_id,
            FAILING,
            subject=outage.subject,
            title=f"The channel {channel.name} is failing",
            body=f"Nothing has got through for {(now - since).total_seconds() // 60:.0f} minutes. "
            "The channel's page says why. Whatever it missed is retried or can be replayed.",
            link=page_of(channel),
            data={"channel": channel.name, "channel_id": str(channel.pk), "since": since.isoformat()},
        )


@transaction.atomic
def _end(outage: ChannelOutage) -> None:
    key, channel = channel_lane(outage.channel_id), Channel.objects.filter(pk=outage.channel_id).first()
    # A clock that was set back makes the same failures look shorter than five minutes.
    if Lane.objects.filter(key=key, failing_since__lte=outage.since).exists():
        return
    deleted, _ = ChannelOutage.objects.filter(pk=outage.pk).delete()
    if deleted:
        name = channel.name if channel else outage.subject
        announce(
            outage.workspace_id,
            RECOVERED,
            subject=outage.subject,
            title=f"The channel {name} {_fate(channel)}",
            link=page_of(channel) if channel else "",
            data={"channel": name, "channel_id": str(outage.channel_id)},
        )


def _fate(channel: Channel | None) -> str:
    if channel is None:
        return "was deleted"
    if channel.notification_suppress:
        return "was suppressed"
    return "was turned off" if channel.off_because else "works again"
