"""JSON, signed as Standard Webhooks specifies."""

from base64 import b64encode
from secrets import token_bytes
from typing import Any

from django.utils import timezone
from standardwebhooks import Webhook

from apps.base.documents import as_bytes
from apps.base.words import in_utc
from apps.delivery.answers import Answer
from apps.delivery.guard import Outbound
from apps.delivery.kinds import Kind, Setting
from apps.delivery.message import Message
from apps.delivery.models import Channel
from apps.delivery.transport.http import post_json
from apps.events.models import Event

WEBHOOK = "webhook"


async def send(channel: Channel, message: Message, outbound: Outbound) -> Answer:
    body = as_bytes(message.payload or _payload(message))
    signature = _signature(channel, message.delivery_id, body)
    return await post_json(outbound, channel.url, body, channel.headers | signature)


def payload_of(event: Event, inbox_url: str) -> dict[str, Any]:
    """The event as a webhook posts it, for use inside another payload, such as an automation's run."""
    return _payload(Message("", event, inbox_url))


def _payload(message: Message) -> dict[str, Any]:
    event = message.event
    return {
        "id": event.public_id,
        "uid": str(event.uid),
        "event": event.name,
        "severity": message.level.severity,
        "title": event.title,
        "body": event.body,
        "source": event.source,
        "source_ref": event.subject,
        "ts": in_utc(event.time),
        "url": event.link,
        "inbox_url": message.inbox_url,
        "data": event.data,
        "escalation": message.is_escalation,
        **({"route": message.route} if message.route else {}),
        **({"alert": str(event.alert_id)} if event.alert_id else {}),
        **({"flapping": True} if event.flapping else {}),
    }


def _signature(channel: Channel, delivery_id: str, body: bytes) -> dict[str, str]:
    """Recently replaced secrets sign too. A receiver accepts a request if any one signature is right."""
    now = timezone.now()
    secrets = [channel.secret, *channel.still_signing(now)]
    signatures = (Webhook(secret).sign(delivery_id, now, body.decode()) for secret in secrets)
    return {
        "webhook-id": delivery_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signatures),
    }


def _new_secret() -> str:
    return f"whsec_{b64encode(token_bytes(32)).decode()}"


KIND = Kind(
    name=WEBHOOK,
    label="Webhook",
    position=10,
    send=send,
    settings={
        "url": Setting(help="Each event is posted here as signed JSON."),
        "headers": Setting(required=False),
    },
    new_secret=_new_secret,
    shows_alert=False,
)
