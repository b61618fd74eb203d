"""One attempt on a channel, without the database."""

import asyncio
from datetime import UTC, datetime
from uuid import UUID

from apps.delivery.guard import Outbound
from apps.delivery.message import Message
from apps.delivery.models import Channel
from apps.delivery.senders import send, sender_of
from apps.events.levels import Level
from apps.events.models import Event
from apps.workspaces.directory import Recipient

MARA = Recipient(1, "mara", "mara@example.com", "Europe/Berlin", "member")
INBOX_URL = "https://hub.example.com/inbox/7"


def unsaved_channel(kind, **fields):
    new_secret = sender_of(kind).new_secret or str
    return Channel(name="ops", kind=kind, secret=new_secret(), **fields)


def message_of(**event_fields):
    usual = {
        "uid": UUID(int=7),
        "name": "fleet.trip_late",
        "source": "fleet",
        "title": "Van 7 is late",
        "level": Level.ATTENTION,
        "time": datetime(2026, 5, 4, 10, tzinfo=UTC),
    }
    return Message("line_7", Event(**usual | event_fields), INBOX_URL, recipient=MARA)


def attempt(channel, message=None, resolver=None):
    async def once():
        async with Outbound(resolver) as outbound:
            return await send(channel, message or message_of(), outbound)

    return asyncio.run(once())
