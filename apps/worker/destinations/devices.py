"""A device's lane. It carries the push of all its person's workspaces, each under its own channel."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from uuid import UUID

from django.db.models import F

from apps.base.bulk import load
from apps.delivery import troubles, vapid
from apps.delivery.answers import Gone
from apps.delivery.courier.work import Claim, Destination, Result, Send, Skip, Terms
from apps.delivery.devices import drop
from apps.delivery.message import Message
from apps.delivery.models import Channel, Device
from apps.delivery.models.line import device_lane
from apps.events.models import Event
from apps.events.planning import PUSH
from apps.events.reasons import Reason
from apps.worker.destinations.channels import why_closed
from apps.worker.destinations.dead_end import DeadEnd
from apps.worker.destinations.messages import send_on
from apps.worker.destinations.readers import check_readers
from apps.worker.destinations.summaries import messages_for


def find(ids: list[int]) -> Iterator[Destination]:
    devices, key = load(Device, ids), vapid.private_key()
    channels = _push_channels({device.person_id for device in devices.values()})
    for pk in ids:
        if device := devices.get(pk):
            yield OpenDevice(device, channels[device.person_id], key)
        else:
            yield DeadEnd(device_lane(pk), Reason.DEVICE_GONE)


def _push_channels(person_ids: set[int]) -> dict[int, list[Channel]]:
    """For each person, the push channel of each of their workspaces."""
    found: dict[int, list[Channel]] = defaultdict(list)
    channels = Channel.objects.filter(kind=PUSH, workspace__members__person__in=person_ids)
    for channel in channels.annotate(person_id=F("workspace__members__person")):
        found[channel.person_id].append(channel)
    return found


class OpenDevice:
    def __init__(self, device: Device, channels: Sequence[Channel], vapid_key: str) -> None:
        self.device, self._vapid_key = device, vapid_key
        self._channels: dict[int | None, Channel] = {channel.pk: channel for channel in channels}
        self.lane = device_lane(device.pk)
        # A lease must outlast the longest time-out, and the strictest rate holds.
        self.terms = Terms(
            max((channel.timeout_seconds for channel in channels), default=Terms().timeout_seconds),
            min(filter(None, (channel.rate_per_second for channel in channels)), default=None),
        )

    def prepare(self, claims: Sequence[Claim]) -> list[Send | Skip]:
        by_channel = defaultdict(list)
        for claim in claims:
            by_channel[claim.channel_id].append(claim)
        return [step for pk, some in by_channel.items() for step in self._on(self._channels.get(pk), some)]

    def report(self, undelivered: Sequence[Result]) -> None:
        if any(isinstance(result.answer, Gone) for result in undelivered):
            drop(Device.objects.filter(pk=self.device.pk))
        for channel in self._channels.values():
            if its := [result for result in undelivered if result.claim.channel_id == channel.pk]:
                troubles.report(channel, its)

    def _on(self, channel: Channel | None, claims: Sequence[Claim]) -> Sequence[Send | Skip]:
        if channel is None:
            return [Skip(claim, Reason.RECIPIENT_GONE) for claim in claims]
        if reason := why_closed(channel):
            return [Skip(claim, reason) for claim in claims]
        checked = messages_for(claims, self, partial(self._check, channel))
        return [self._push(channel, claim, message) for claim, message in checked]

    def _check(
        self, channel: Channel, claims: Sequence[Claim], events: Mapping[UUID, Event]
    ) -> list[Message | Skip]:
        return [
            message if claim.recipient_id == self.device.person_id else Skip(claim, Reason.DEVICE_GONE)
            for claim, message in zip(claims, check_readers(channel, claims, events), strict=True)
        ]

    def _push(self, channel: Channel, claim: Claim, message: Message | Skip) -> Send | Skip:
        if isinstance(message, Skip):
            return message
        return send_on(channel, claim, replace(message, device=self.device, vapid_key=self._vapid_key))
