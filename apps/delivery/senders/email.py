"""Email to one person at their own address: a member, or an outsider whom a rule names."""

from apps.delivery.answers import Answer, Failed
from apps.delivery.guard import Outbound
from apps.delivery.kinds import Kind
from apps.delivery.message import Message
from apps.delivery.models import Channel
from apps.delivery.transport.smtp import most_per_channel, send_message
from apps.events.planning import EMAIL
from apps.events.reasons import Reason


async def send(channel: Channel, message: Message, outbound: Outbound) -> Answer:
    address = message.recipient.email if message.recipient else message.outsider
    return await send_message(channel, message, [address]) if address else Failed(Reason.NO_ADDRESS.label)


KIND = Kind(
    name=EMAIL,
    label="Email",
    position=2,
    send=send,
    by_mail=True,
    most_at_once=most_per_channel,
    applies_timeout=True,
)
