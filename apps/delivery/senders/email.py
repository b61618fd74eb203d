"""Email to one person, at their own address."""

from apps.delivery.answers import Answer, Failed
from apps.delivery.guard import Outbound
from apps.delivery.message import Message
from apps.delivery.models import Channel
from apps.delivery.senders.over_smtp import mail
from apps.delivery.senders.sender import Sender
from apps.events.reasons import Reason


async def send(channel: Channel, message: Message, outbound: Outbound) -> Answer:
    if not (message.recipient and message.recipient.email):
        return Failed(Reason.NO_ADDRESS.label)
    return await mail(message, [message.recipient.email])


SENDER = Sender(send)
