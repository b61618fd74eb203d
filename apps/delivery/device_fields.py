"""Reading what a browser says of itself. No message here quotes an endpoint or a key."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ec import SECP256R1, EllipticCurvePublicKey
from django.utils.http import urlsafe_base64_decode, urlsafe_base64_encode
from yarl import URL

from apps.base.errors import Invalid
from apps.delivery.channel_fields import MAX_SECRET_LENGTH, is_web_address

POINT_BYTES, AUTH_BYTES = 65, 16
ADVICE = "Send the browser's PushSubscription as its toJSON() gives it."

# The first that matches wins, since each browser also names those that it descends from.
_BROWSERS = {
    "Edg": "Edge",
    "OPR/": "Opera",
    "SamsungBrowser": "Samsung Internet",
    "Firefox": "Firefox",
    "FxiOS": "Firefox",
    "Chrom": "Chrome",
    "CriOS": "Chrome",
    "AppleWebKit": "Safari",
}
_SYSTEMS = {
    "iPhone": "iPhone",
    "iPad": "iPad",
    "Android": "Android",
    "CrOS": "ChromeOS",
    "Windows": "Windows",
    "Macintosh": "Mac",
    "Linux": "Linux",
}


def name_from(user_agent: str) -> str:
    """Such as "Firefox on Android"."""
    found = (
        next((name for mark, name in names.items() if mark in user_agent), "")
        for names in (_BROWSERS, _SYSTEMS)
    )
    return " on ".join(filter(None, found)) or "Unknown device"


def read_subscription(subscription: Any) -> tuple[str, dict[str, str]]:
    """The endpoint and the keys, as they are stored."""
    if not isinstance(subscription, Mapping):
        raise Invalid(ADVICE)
    return _endpoint(subscription.get("endpoint")), _keys(subscription.get("keys"))


def _endpoint(endpoint: Any) -> str:
    if not (isinstance(endpoint, str) and len(endpoint) <= MAX_SECRET_LENGTH and is_web_address(endpoint)):
        raise Invalid(f"This is no URL of at most {MAX_SECRET_LENGTH} characters. {ADVICE}", attr="endpoint")
    # A VAPID token takes a login's place, and the signer accepts no IPv6 address as its audience.
    if {"@", "["} & set(URL(endpoint).raw_authority):
        raise Invalid(f"An endpoint holds neither a login nor an IPv6 address. {ADVICE}", attr="endpoint")
    return endpoint


def _keys(keys: Any) -> dict[str, str]:
    if not isinstance(keys, Mapping):
        raise Invalid(f"The keys p256dh and auth are missing. {ADVICE}", attr="keys")
    point, auth = _bytes(keys, "p256dh", POINT_BYTES), _bytes(keys, "auth", AUTH_BYTES)
    try:
        EllipticCurvePublicKey.from_encoded_point(SECP256R1(), point)
    except ValueError:
        raise Invalid(f"This is no P-256 public key. {ADVICE}", attr="keys.p256dh") from None
    return {"p256dh": urlsafe_base64_encode(point), "auth": urlsafe_base64_encode(auth)}


def _bytes(keys: Mapping[str, Any], name: str, length: int) -> bytes:
    with suppress(ValueError):
        if isinstance(text := keys.get(name), str) and len(raw := urlsafe_base64_decode(text)) == length:
            return raw
    raise Invalid(f"This key is {length} bytes in base64url. {ADVICE}", attr=f"keys.{name}")
