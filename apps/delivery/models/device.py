"""The browsers that take push, and the key that they subscribe with."""

from hashlib import sha256

from django.db import models
from django.utils import timezone

from apps.base.encryption import EncryptedField
from apps.workspaces.models import Person


def digest(secret: str) -> str:
    """A hash to look a secret up by, since the secret is encrypted or not stored. Empty stays empty."""
    return sha256(secret.encode(errors="replace")).hexdigest() if secret else ""


class Device(models.Model):
    """A browser that takes push for one person, from all their workspaces."""

    person = models.ForeignKey(Person, models.CASCADE, related_name="devices")
    name = models.CharField(max_length=64)
    endpoint = EncryptedField(default=str)
    endpoint_digest = models.CharField(max_length=64, unique=True)
    # The browser's `p256dh` and `auth`, in base64url.
    keys = EncryptedField(default=dict)
    # The digest of the session's key. Empty for a device that was added with a personal key.
    sign_in = models.CharField(max_length=64, blank=True, db_index=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name


class PushKey(models.Model):
    """The installation's one VAPID key. Every subscription is bound to it, so it never changes."""

    private = EncryptedField(default=str)
