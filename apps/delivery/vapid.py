"""How push services know that a message is from this installation (RFC 8292)."""

import re
from email.utils import parseaddr
from functools import lru_cache

from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from django.conf import settings
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode
from py_vapid import Vapid
from yarl import URL

from apps.base.encryption import opened
from apps.delivery.models import PushKey

HOUR = 3600
TOKEN_HOURS = 12
NO_CONTACT = "mailto:notifyhub@example.com"

_PUBLIC_NAME = re.compile(r"([a-z0-9-]+\.)+(?!(localhost|local|internal)$)[a-z][a-z0-9-]+", re.IGNORECASE)


def private_key() -> str:
    """The key as PEM. It is made at first use. If two processes race, both get the one that was stored."""
    return str(opened(PushKey.objects.get_or_create(pk=1, defaults={"private": new_key})[0].private))


def public_half(key: str) -> str:
    point = Vapid.from_pem(key.encode()).public_key
    return urlsafe_base64_encode(point.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint))


def authorization(key: str, endpoint: str) -> str:
    """The header for a request to `endpoint`. One token serves a push service for an hour."""
    hour = int(timezone.now().timestamp()) // HOUR
    return _sign(key, str(URL(endpoint).origin()), contact(), (hour + TOKEN_HOURS) * HOUR)


def contact() -> str:
    """Where a push service can reach the operator. Some turn away a token that names localhost."""
    address, host = parseaddr(settings.DEFAULT_FROM_EMAIL)[1], URL(settings.NOTIFYHUB_URL).raw_host or ""
    if "@" in address and _PUBLIC_NAME.fullmatch(address.rpartition("@")[2]):
        return f"mailto:{address}"
    return f"https://{host}" if _PUBLIC_NAME.fullmatch(host) else NO_CONTACT


@lru_cache(maxsize=64)
def _sign(key: str, audience: str, subject: str, expires: int) -> str:
    claims = {"aud": audience, "sub": subject, "exp": expires}
    return str(Vapid.from_pem(key.encode()).sign(claims)["Authorization"])


def new_key() -> str:
    vapid = Vapid()
    vapid.generate_keys()
    return str(vapid.private_pem().decode())
