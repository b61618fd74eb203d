"""One email to a channel's fixed addresses, or to the one that a preset's target names."""

from contextlib import suppress

from apps.base.errors import Invalid
from apps.delivery.answers import Answer, Failed
from apps.delivery.guard import Outbound
from apps.delivery.kinds import Kind, Setting
from apps.delivery.message import Message
from apps.delivery.models import Channel
from apps.delivery.transport.smtp import most_per_channel, send_message
from apps.workspaces.names import clean_address


async def send(channel: Channel, message: Message, outbound: Outbound) -> Answer:
    if not message.route:
        return await send_message(channel, message, channel.addresses)
    try:
        address = clean_address(message.route)
    except Invalid:
        # A route is checked when its preset is saved. The bridge of this name was of another kind then.
        return Failed("The target's route is no email address. Change it in the preset.")
    return await send_message(channel, message, [address])


def _route_problem(route: str) -> str:
    with suppress(Invalid):
        if clean_address(route) == route:
            return ""
    return "goes by email, so its route is an address, such as ops@example.com."


KIND = Kind(
    name="email-list",
    label="Email list",
    position=30,
    send=send,
    settings={"addresses": Setting()},
    route_problem=_route_problem,
    by_mail=True,
    most_at_once=most_per_channel,
    applies_timeout=True,
)
