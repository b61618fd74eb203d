"""A browser and its push service, on loopback.

It decrypts and checks a message by the standards and not with notifyhub's code, so it catches mistakes there.
"""

import json
import os
import re
from contextlib import ExitStack
from time import time

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from django.utils.http import urlsafe_base64_decode as decode
from django.utils.http import urlsafe_base64_encode as encode

from tests.support.receivers import Receiver, Reply


class Reader:
    """A subscription's keys."""

    def __init__(self):
        self._key, self._auth = ec.generate_private_key(ec.SECP256R1()), os.urandom(16)
        self._point = self._key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        self.keys = {"p256dh": encode(self._point), "auth": encode(self._auth)}

    def decrypt(self, body):
        salt, sender, record = body[:16], body[21:86], body[86:]
        shared = self._key.exchange(ec.ECDH(), _public_key(sender))
        secret = HKDF(SHA256(), 32, self._auth, b"WebPush: info\0" + self._point + sender).derive(shared)
        key = HKDF(SHA256(), 16, salt, b"Content-Encoding: aes128gcm\0").derive(secret)
        nonce = HKDF(SHA256(), 12, salt, b"Content-Encoding: nonce\0").derive(secret)
        padded = AESGCM(key).decrypt(nonce, record, None).rstrip(b"\0")
        assert padded.endswith(b"\2")
        return padded[:-1].decode()


class PushEndpoint(Receiver):
    """`messages` has the payload of each push that it accepted. A wrong token gets 403, a wrong body 400."""

    def __init__(self, server_key=None):
        super().__init__()
        self.server_key, self.messages = server_key, []
        self.origin = f"http://127.0.0.1:{self.port}"
        self.url = f"{self.origin}/push/{os.urandom(12).hex()}"
        self._reader = Reader()
        self.subscription = {"endpoint": self.url, "expirationTime": None, "keys": self._reader.keys}
        self.always(201, "")

    def subscribe(self, person, **options):
        from apps.delivery import devices  # The fault run uses this module without Django.

        self.server_key = devices.public_key()
        self.device = devices.subscribe(person, self.subscription, **options)
        return self

    def take(self, request):
        try:
            self._check_token(request.headers["Authorization"])
        except Exception as error:
            return Reply(403, repr(error))
        try:
            assert request.headers["Content-Encoding"] == "aes128gcm"
            assert int(request.headers["TTL"]) > 0
            assert len(request.body) <= 4096
            payload = json.loads(self._reader.decrypt(request.body))
        except Exception as error:
            return Reply(400, repr(error))
        reply = super().take(request)
        if reply.status < 300:
            self.messages.append(payload)
        return reply

    def _check_token(self, header):
        token, key = re.fullmatch(r"vapid t=([^,]+), ?k=(.+)", header).groups()
        assert key == self.server_key
        signed, _, signature = token.rpartition(".")
        r, s = (int.from_bytes(half) for half in (decode(signature)[:32], decode(signature)[32:]))
        _public_key(decode(key)).verify(encode_dss_signature(r, s), signed.encode(), ec.ECDSA(SHA256()))
        claims = json.loads(decode(signed.partition(".")[2]))
        assert claims["aud"] == self.origin
        assert 0 < claims["exp"] - time() <= 24 * 3600
        assert re.fullmatch(r"(mailto:.+@|https://)(?!localhost|127\.).+", claims["sub"])


def _public_key(point):
    return ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)


@pytest.fixture
def make_device():
    """`make_device(person)` is an endpoint subscribed for them, and `make_device()` a free one."""
    with ExitStack() as running:

        def make(person=None, **options):
            endpoint = running.enter_context(PushEndpoint())
            return endpoint.subscribe(person, **options) if person else endpoint

        yield make
