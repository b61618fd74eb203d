"""A push subscription with valid keys, for tests that need a device and do not read its messages."""

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from django.utils.http import urlsafe_base64_encode


def subscription_to(endpoint):
    """A browser's subscription whose messages nobody will read."""
    key = ec.generate_private_key(ec.SECP256R1()).public_key()
    point = key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    keys = {"p256dh": urlsafe_base64_encode(point), "auth": urlsafe_base64_encode(bytes(16))}
    return {"endpoint": endpoint, "keys": keys}
