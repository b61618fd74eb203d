"""The lanes of people's devices and contacts.

Each has a lane of its own, so that it fails and is retried alone. That lane serves the push or phone channels
of all its person's workspaces.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from uuid import UUID

from django.db.models import F

from apps.base.bulk import load
from apps.delivery import failures, vapid
from apps.delivery.answers import Delivered, Gone, TryAgain
from apps.delivery.courier.types import Claim, ClaimResult, Destination, Send, Skip, Terms
from apps.delivery.devices import drop
from apps.delivery.message import Message, Phone
from apps.delivery.models import Channel, Contact, Device, channel_lane
from apps.delivery.models.line import contact_lane, device_lane
from apps.delivery.transport.threads import MOST_AT_ONCE
from apps.events.models import Event
from apps.events.planning import PHONE, PUSH
from apps.events.reasons import Reason
from apps.worker.destinations.channels import DeadEnd, why_closed
from apps.worker.destinations.messages import send_on
from apps.worker.destinations.readers import check_readers
from apps.worker.destinations.summaries import messages_for


def find_devices(ids: list[int]) -> Iterator[Destination]:
    devices, key = load(Device, ids), vapid.private_key()
    channels = _channels_of(PUSH, {device.person_id for device in devices.values()})
    for pk in ids:
        if device := devices.get(pk):
            yield DeviceLane(device, channels[device.person_id], key)
        else:
            yield DeadEnd(device_lane(pk), Reason.DEVICE_GONE)


def find_contacts(ids: list[int]) -> Iterator[Destination]:
    contacts = Contact.objects.confirmed().select_related("gateway").in_bulk(ids)
    channels = _channels_of(PHONE, {contact.person_id for contact in contacts.values()})
    for pk in ids:
        if contact := contacts.get(pk):
            yield ContactLane(contact, channels[contact.person_id])
        else:
            yield DeadEnd(contact_lane(pk), Reason.CONTACT_GONE)


def _channels_of(kind: str, person_ids: set[int]) -> dict[int, list[Channel]]:
    """For each person, the channel of this kind in each of their workspaces."""
    found: dict[int, list[Channel]] = defaultdict(list)
    channels = Channel.objects.filter(kind=kind, workspace__members__person__in=person_ids)
    for channel in channels.annotate(person_id=F("workspace__members__person")):
        found[channel.person_id].append(channel)
    return found


class PersonalLane(Destination):
    # Why a line is skipped that is for someone other than the lane's person.
    not_theirs: Reason

    def __init__(self, lane: str, person_id: int, channels: Sequence[Channel]) -> None:
        self.lane, self._person_id = lane, person_id
        self._channels: dict[int | None, Channel] = {channel.pk: channel for channel in channels}
        # A lease must outlast the longest time-out, and the strictest rate holds.
        self.terms = Terms(
            max((channel.timeout_seconds for channel in channels), default=Terms().timeout_seconds),
            min(filter(None, (channel.rate_per_second for channel in channels)), default=None),
        )

    def addressed(self, message: Message) -> Message:
        """The message with what its sender needs to reach this lane's receiver."""
        raise NotImplementedError

    def prepare(self, claims: Sequence[Claim]) -> list[Send | Skip]:
        by_channel = defaultdict(list)
        for claim in claims:
            by_channel[claim.channel_id].append(claim)
        return [
            one for pk, some in by_channel.items() for one in self._prepare_on(self._channels.get(pk), some)
        ]

    def lanes_judged_by(self, result: ClaimResult) -> Sequence[str]:
        """A message that arrives shows that its channel works, though it did not go by the channel's lane."""
        if isinstance(result.answer, Delivered):
            return self.lane, channel_lane(result.claim.channel_id or 0)
        return (self.lane,) if isinstance(result.answer, TryAgain) else ()

    def report(self, undelivered: Sequence[ClaimResult]) -> None:
        for channel in self._channels.values():
            if its := [result for result in undelivered if result.claim.channel_id == channel.pk]:
                failures.report(channel, its)

    def _prepare_on(self, channel: Channel | None, claims: Sequence[Claim]) -> Sequence[Send | Skip]:
        if channel is None:
            return [Skip(claim, Reason.RECIPIENT_GONE) for claim in claims]
        if reason := why_closed(channel):
            return [Skip(claim, reason) for claim in claims]
        return [
            message if isinstance(message, Skip) else send_on(channel, claim, self.addressed(message))
            for claim, message in messages_for(claims, self, partial(self._check, channel))
        ]

    def _check(
        self, channel: Channel, claims: Sequence[Claim], events: Mapping[UUID, Event]
    ) -> list[Message | Skip]:
        return [
            message if claim.recipient_id == self._person_id else Skip(claim, self.not_theirs)
            for claim, message in zip(claims, check_readers(channel, claims, events), strict=True)
        ]


class DeviceLane(PersonalLane):
    not_theirs = Reason.DEVICE_GONE

    def __init__(self, device: Device, channels: Sequence[Channel], vapid_key: str) -> None:
        super().__init__(device_lane(device.pk), device.person_id, channels)
        self.device, self._vapid_key = device, vapid_key

    def addressed(self, message: Message) -> Message:
        return replace(message, device=self.device, vapid_key=self._vapid_key)

    def report(self, undelivered: Sequence[ClaimResult]) -> None:
        if any(isinstance(result.answer, Gone) for result in undelivered):
            drop(Device.objects.filter(pk=self.device.pk))
        super().report(undelivered)


class ContactLane(PersonalLane):
    """No answer removes a contact. A gateway cannot say whether it is the address or itself that is gone."""

    not_theirs = Reason.CONTACT_GONE

    def __init__(self, contact: Contact, channels: Sequence[Channel]) -> None:
        super().__init__(contact_lane(contact.pk), contact.person_id, channels)
        self.terms = replace(self.terms, most_at_once=MOST_AT_ONCE)
        self._phone = Phone.of(contact)

    def addressed(self, message: Message) -> Message:
        return replace(message, phone=self._phone)
