"""What the courier is handed: the channel behind each lane, the check before a send, and each message."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import Model, Q

from apps.base.links import absolute
from apps.catalog.unsubscribe import unsubscribe_url
from apps.delivery import senders, troubles
from apps.delivery.answers import Answer, Refused
from apps.delivery.courier.courier import Courier
from apps.delivery.courier.results import CHANNEL_WAITS
from apps.delivery.courier.work import Claim, Destination, Result, Send, Skip, Terms
from apps.delivery.guard import Outbound
from apps.delivery.message import Message
from apps.delivery.models import Channel, Kind, channel_lane
from apps.delivery.models.line import end_of_lane
from apps.dispatch import facts
from apps.events.models import Audience, Event
from apps.events.planning import Policy
from apps.events.reasons import Reason
from apps.inbox.models import Item
from apps.workspaces.directory import Recipient
from apps.workspaces.models import ADMIN_ROLES

# Mail servers turn away a client that opens many connections.
MOST_MAILS_AT_ONCE = 8
WITHHELD = "The event is personal, so the answer is not kept."

# The id of the item that an event has for a person or, under None, for the whole workspace.
ItemIds = Mapping[tuple[UUID, int | None], int]
Row = TypeVar("Row", bound=Model)


def courier() -> Courier:
    """The process's one courier."""
    return _courier


def find_destinations(lanes: Collection[str]) -> dict[str, Destination]:
    """Channels are read afresh for every round, so a change of settings holds for lines that wait."""
    ids = {lane: end_of_lane(lane)[1] for lane in lanes}
    channels = _load(Channel, list(ids.values()))
    return {lane: _destination(lane, channels.get(channel_id)) for lane, channel_id in ids.items()}


def _destination(lane: str, channel: Channel | None) -> Destination:
    if channel is None:
        return DeadEnd(lane, Reason.CHANNEL_GONE)
    if channel.off_because:
        return DeadEnd(lane, Reason.CHANNEL_OFF)
    if channel.notification_suppress:
        return DeadEnd(lane, Reason.SUPPRESSED)
    if channel.kind == Kind.PUSH:
        return DeadEnd(lane, Reason.NO_DEVICE)
    return OpenChannel(channel)


@dataclass(frozen=True, slots=True)
class DeadEnd:
    """A lane that leads nowhere."""

    lane: str
    reason: Reason
    terms: Terms = Terms()  # noqa: RUF009 (it is frozen)

    def prepare(self, claims: Sequence[Claim]) -> list[Skip]:
        return [Skip(claim, self.reason) for claim in claims]

    def report(self, undelivered: Sequence[Result]) -> None:
        """Nothing is tried here, so nothing fails."""


class OpenChannel:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.lane = channel_lane(channel.pk)
        self.terms = Terms(channel.timeout_seconds, channel.rate_per_second)
        if channel.kind in (Kind.EMAIL, Kind.EMAIL_LIST):
            self.terms = replace(self.terms, most_at_once=MOST_MAILS_AT_ONCE)

    def prepare(self, claims: Sequence[Claim]) -> list[Send | Skip]:
        events = _load(Event, list({claim.event_id.hex for claim in claims}))
        if not self.channel.personal:
            return [self._send(claim, _message(claim, events[claim.event_id])) for claim in claims]
        setup, items = facts.current(self.channel.workspace_id), _item_ids(claims)
        return [self._to_person(claim, events[claim.event_id], setup, items) for claim in claims]

    def report(self, undelivered: Sequence[Result]) -> None:
        troubles.report(self.channel, undelivered)

    def _to_person(self, claim: Claim, event: Event, setup: facts.Setup, items: ItemIds) -> Send | Skip:
        person = setup.facts.people.get(claim.recipient_id)
        if person is None:
            return Skip(claim, Reason.RECIPIENT_GONE)
        if _for_admins(claim, event) and person.role not in ADMIN_ROLES:
            return Skip(claim, Reason.NO_LONGER_ADMIN)
        if setup.catalog.opted_out(person.id, event.type, self.channel.as_fact()):
            return Skip(claim, Reason.OPTED_OUT)
        if not person.email:
            return Skip(claim, Reason.NO_ADDRESS)
        item_id = items.get((event.uid, person.id)) or items.get((event.uid, None))
        way_out = unsubscribe_url(event.workspace_id, person.id, event.type)
        return self._send(claim, _message(claim, event, item_id, person, way_out))

    def _send(self, claim: Claim, message: Message) -> Send:
        send = _send_privately if message.event.private else senders.send
        return Send([claim], partial(send, self.channel, message), CHANNEL_WAITS)


def _load(model: type[Row], keys: Sequence[int | str]) -> dict[Any, Row]:
    """`in_bulk` without compiling a query, which every round would pay for."""
    table, key, marks = model._meta.db_table, model._meta.pk.column, ", ".join(["%s"] * len(keys))
    rows = model._default_manager.raw(f"SELECT * FROM {table} WHERE {key} IN ({marks})", keys)
    return {row.pk: row for row in rows}


def _for_admins(claim: Claim, event: Event) -> bool:
    return claim.policy == Policy.CATALOG and event.audience == Audience.ADMINS


def _item_ids(claims: Sequence[Claim]) -> ItemIds:
    items = Item.objects.filter(event__in={claim.event_id for claim in claims})
    theirs = items.filter(Q(recipient=None) | Q(recipient__in={claim.recipient_id for claim in claims}))
    return {(uid, person_id): pk for pk, uid, person_id in theirs.values_list("pk", "event", "recipient")}


def _message(
    claim: Claim, event: Event, item_id: int | None = None, person: Recipient | None = None, way_out: str = ""
) -> Message:
    return Message(
        # The event's uid keeps it unique among installations that share a receiver.
        delivery_id=f"msg_{event.uid.hex}_{claim.line_id}",
        event=event,
        inbox_url=absolute(f"/inbox/{item_id or event.uid}"),
        escalation=claim.escalation,
        recipient=person,
        unsubscribe_url=way_out,
        reached=claim.reached,
    )


async def _send_privately(channel: Channel, message: Message, outbound: Outbound) -> Answer:
    """A receiver may quote the message in its answer, and admins read the ledger. A refusal is our own."""
    answer = await senders.send(channel, message, outbound)
    return answer if isinstance(answer, Refused) else replace(answer, detail=WITHHELD)


_courier = Courier(find_destinations)
