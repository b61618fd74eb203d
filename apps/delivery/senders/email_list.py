"""One email to a channel's fixed addresses."""

from apps.delivery.answers import Answer
from apps.delivery.guard import Outbound
from apps.delivery.message import Message
from apps.delivery.models import Channel
from apps.delivery.senders.over_smtp import mail
from apps.delivery.senders.sender import Sender


async def send(channel: Channel, message: Message, outbound: Outbound) -> Answer:
    return await mail(message, channel.addresses)


SENDER = Sender(send, required=("addresses",))
