"""Sending a message at once and outside the ledger, to show someone the answer."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from apps.delivery import devices, vapid
from apps.delivery.answers import Answer, Delivered, Gone
from apps.delivery.guard import Outbound
from apps.delivery.message import Message
from apps.delivery.models import Channel, Device, Kind
from apps.delivery.senders import send


def try_out(channel: Channel, message: Message) -> Answer:
    """A push goes to each of the recipient's devices."""
    pushed = channel.kind == Kind.PUSH and message.recipient
    if pushed and (theirs := list(Device.objects.filter(person=pushed.id).order_by("pk"))):
        return _try_devices(channel, message, theirs)
    return asyncio.run(_send_all(channel, [message]))[0]


def _try_devices(channel: Channel, message: Message, theirs: Sequence[Device]) -> Answer:
    """The answer is that of the first device that did not take it, and its detail covers them all."""
    key = vapid.private_key()
    answers = asyncio.run(_send_all(channel, [replace(message, device=one, vapid_key=key) for one in theirs]))
    pairs = list(zip(theirs, answers, strict=True))
    devices.drop(Device.objects.filter(pk__in=[one.pk for one, answer in pairs if isinstance(answer, Gone)]))
    worst = next((answer for answer in answers if not isinstance(answer, Delivered)), answers[0])
    return replace(worst, detail=" ".join(f"{one.name}: {_in_words(answer)}" for one, answer in pairs))


def _in_words(answer: Answer) -> str:
    match answer:
        case Delivered():
            return "sent."
        case Gone():
            return "no longer takes push, and was removed."
        case _:
            return answer.detail or f"answered {answer.status}."


async def _send_all(channel: Channel, messages: Sequence[Message]) -> list[Answer]:
    async with Outbound() as outbound:
        return await asyncio.gather(*(send(channel, message, outbound) for message in messages))
