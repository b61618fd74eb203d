"""The services through which the phone channel sends, and people's addresses on them."""

from typing import Self

from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone

from apps.base.encryption import EncryptedField
from apps.workspaces.models import Person


class Gateway(models.Model):
    """A service that reaches phones, such as ntfy or an SMS provider. It serves all workspaces."""

    name = models.CharField(max_length=64)
    # An Apprise URL with {address} in place of the target.
    url = EncryptedField(default=str)
    # Whether it also sends to the phone numbers of outsiders whom a rule names.
    outsiders = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(Lower("name"), name="gateway_name")]

    def __str__(self) -> str:
        return self.name


class ContactQuerySet(models.QuerySet["Contact"]):
    def confirmed(self) -> Self:
        return self.exclude(confirmed_at=None).order_by("pk")


class Contact(models.Model):
    """A person's address on a gateway, for all their workspaces. Until confirmed it gets only its code."""

    person = models.ForeignKey(Person, models.CASCADE, related_name="contacts")
    gateway = models.ForeignKey(Gateway, models.CASCADE, related_name="contacts")
    # It is encrypted, because whoever knows an ntfy topic can read what is sent to it.
    address = EncryptedField(default=str)
    created_at = models.DateTimeField(default=timezone.now)
    confirmed_at = models.DateTimeField(null=True)
    # The code is one of only a million, so its hash is keyed with SECRET_KEY. A plain one would give it away.
    code_digest = models.CharField(max_length=64, blank=True)
    code_expires_at = models.DateTimeField(null=True)
    wrong_codes = models.PositiveSmallIntegerField(default=0)

    objects = ContactQuerySet.as_manager()

    def __str__(self) -> str:
        return f"{self.address} on {self.gateway}"

    @property
    def confirmed(self) -> bool:
        return self.confirmed_at is not None


class AskedSend(models.Model):
    """A code or a test that someone asked for. These are counted, since each may cost money.

    It does not point at a contact, so removing the contact and adding it again does not restart the count.
    """

    class Purpose(models.TextChoices):
        CODE = "code"
        TEST = "test"

    purpose = models.CharField(max_length=4, choices=Purpose)
    person = models.ForeignKey(Person, models.CASCADE, related_name="+")
    gateway = models.ForeignKey(Gateway, models.CASCADE, related_name="+")
    address_digest = models.CharField(max_length=64, db_index=True)
    at = models.DateTimeField()
