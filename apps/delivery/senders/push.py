"""Web Push to one device, encrypted for that device alone (RFC 8030 and 8291)."""

from bisect import bisect_right
from typing import Any

import http_ece
from cryptography.hazmat.primitives.asymmetric.ec import SECP256R1, generate_private_key
from django.utils.http import urlsafe_base64_decode

from apps.base.documents import as_bytes
from apps.delivery import vapid
from apps.delivery.answers import Answer, Failed
from apps.delivery.guard import Outbound
from apps.delivery.kinds import Kind
from apps.delivery.message import Message
from apps.delivery.models import Channel, Device
from apps.delivery.senders.over_http import post
from apps.delivery.senders.push_answers import judge
from apps.events.levels import Level
from apps.events.planning import PUSH
from apps.events.reasons import Reason

# The standard promises 4,096 bytes once encrypted, but a service that relays to a phone takes fewer.
MAX_BYTES = 2800
# How long the push service keeps a message for a device that is offline.
TTL_SECONDS = 24 * 3600
# Only `high` wakes a dozing phone, and `low` may wait until it is plugged in.
URGENCY = {Level.INFO: "normal", Level.ATTENTION: "high", Level.URGENT: "high"}


async def send(channel: Channel, message: Message, outbound: Outbound) -> Answer:
    if (device := message.device) is None:
        return Failed(Reason.NO_DEVICE.label)
    headers = {
        "Authorization": vapid.authorization(message.vapid_key, device.endpoint),
        "Content-Type": "application/octet-stream",
        "Content-Encoding": "aes128gcm",
        "TTL": str(TTL_SECONDS),
        "Urgency": URGENCY[message.level],
    }
    return await post(outbound, device.endpoint, _encrypt(_fit(_payload(message)), device), headers, judge)


def _payload(message: Message) -> dict[str, Any]:
    return {
        "title": message.headline,
        "body": message.event.body,
        "url": message.inbox_url,
        "tag": message.follows or str(message.event.uid),
        "level": message.alarm.label,
        "escalation": message.escalation,
        "acknowledge": message.acknowledge_url,
    }


def _fit(payload: dict[str, Any]) -> bytes:
    """As JSON, with as much of the body as fits. A character takes from one to six bytes there."""
    if len(whole := as_bytes(payload)) <= MAX_BYTES:
        return whole

    def cut(length: int) -> bytes:
        return as_bytes(payload | {"body": payload["body"][:length] + "…"})

    return cut(bisect_right(range(1, MAX_BYTES), MAX_BYTES, key=lambda length: len(cut(length))))


def _encrypt(plain: bytes, device: Device) -> bytes:
    point, auth = (urlsafe_base64_decode(device.keys[name]) for name in ("p256dh", "auth"))
    one_time_key = generate_private_key(SECP256R1())
    return bytes(http_ece.encrypt(plain, private_key=one_time_key, dh=point, auth_secret=auth))


KIND = Kind(name=PUSH, label="Push", position=3, send=send)
