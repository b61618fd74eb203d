import uuid

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.db.models import Q
from django.db.models.functions import Lower
from django.utils import timezone

GLOBAL = "global"
DEFAULT_PROFILE = "default"
OWN_SOURCE = "notifyhub"


class Person(AbstractBaseUser):
    """An account. It spans workspaces; what it may do in each is a `Member`."""

    username = models.CharField(max_length=254, unique=True)
    # An admin gave this address, or it was confirmed. One that the person types waits in an `AddressClaim`.
    email = models.EmailField(blank=True)
    # In place of `email`: an address that the person typed before addresses had to be confirmed. Their mail
    # still goes there and they sign in by it, but no event and no invitation finds them by it.
    unconfirmed_email = models.EmailField(blank=True, db_default="")
    time_zone = models.CharField(max_length=64, default="UTC")
    # Nothing shows yet that whoever holds the account also reads its mail: an inviter may hold it.
    address_unproven = models.BooleanField(default=False, db_default=False)
    must_change_password = models.BooleanField(default=False, db_default=False)
    reset_sent_at = models.DateTimeField(null=True, editable=False)
    created_at = models.DateTimeField(default=timezone.now)

    objects = BaseUserManager["Person"]()

    USERNAME_FIELD = "username"
    # A reset link dies when this changes.
    EMAIL_FIELD = "mail_address"

    class Meta:
        verbose_name_plural = "people"
        constraints = [
            models.UniqueConstraint(Lower("username"), name="person_username_in_any_case"),
            models.UniqueConstraint(Lower("email"), condition=~Q(email=""), name="person_email_in_any_case"),
        ]

    @property
    def mail_address(self) -> str:
        """Where the person's email goes."""
        return self.email or self.unconfirmed_email


class AddressClaim(models.Model):
    """The address that a person typed last. It matches nothing until it is confirmed."""

    person = models.OneToOneField(Person, models.CASCADE, related_name="+")
    address = models.EmailField()
    created_at = models.DateTimeField(default=timezone.now)
    # The row stays, so that its link can still say that all is well.
    confirmed = models.BooleanField(default=False)

    class Meta:
        verbose_name = "pending address"
        verbose_name_plural = "pending addresses"

    def __str__(self) -> str:
        return self.address


class AccountMail(models.Model):
    """An email about an account. Its link is made at each attempt, so the row holds no secret."""

    class Kind(models.TextChoices):
        RESET = "reset"
        CONFIRMATION = "confirmation"

    # Every attempt has the same Message-ID, which is drawn from this.
    uid = models.UUIDField(default=uuid.uuid4, editable=False)
    kind = models.CharField(max_length=16, choices=Kind)
    # Nobody, if a reset was asked for a name that no account has.
    person = models.ForeignKey(Person, models.CASCADE, null=True, related_name="mails")
    claim = models.ForeignKey(AddressClaim, models.SET_NULL, null=True, related_name="mails")
    # None once it has ended. During an attempt this is the end of the lease.
    due_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)
    attempts = models.PositiveIntegerField(default=0)
    # Why the last attempt did not get through. Empty if it did, and during an attempt.
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)


class Workspace(models.Model):
    slug = models.SlugField(max_length=64, unique=True)
    name = models.CharField(max_length=200)
    # Replaced by `settings_changed`, so that a process can tell whether its copy of the settings is current.
    settings_version = models.UUIDField(default=uuid.uuid4, editable=False)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name

    @property
    def is_global(self) -> bool:
        return self.slug == GLOBAL


class Role(models.TextChoices):
    OWNER = "owner"
    ADMIN = "admin"
    MEMBER = "member"


ADMIN_ROLES = (Role.OWNER, Role.ADMIN)


class Team(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="teams")
    name = models.CharField(max_length=100)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="team_name")]

    def __str__(self) -> str:
        return self.name


class Member(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="members")
    person = models.ForeignKey(Person, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role, default=Role.MEMBER)
    active = models.BooleanField(default=True)
    teams = models.ManyToManyField(Team, blank=True, related_name="members")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "person"], name="member_once")]

    def __str__(self) -> str:
        return self.person.username

    @property
    def is_admin(self) -> bool:
        return self.role in ADMIN_ROLES

    @property
    def team_names(self) -> list[str]:
        return sorted(team.name for team in self.teams.all())


class Invitation(models.Model):
    """A single-use link. It sets a new person's first password or, with a `role`, lets an account join."""

    digest = models.CharField(max_length=64, unique=True, editable=False)
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="invitations")
    person = models.ForeignKey(Person, models.CASCADE, related_name="invitations")
    role = models.CharField(max_length=10, choices=Role, blank=True)
    active = models.BooleanField(default=True)
    teams = models.ManyToManyField(Team, blank=True, related_name="+")
    expires_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "person"], name="invitation_once")]

    @property
    def sets_password(self) -> bool:
        return not self.role


class Profile(models.Model):
    name = models.CharField(max_length=64, unique=True)

    def __str__(self) -> str:
        return self.name


class Key(models.Model):
    """A personal key if it has a person, a source key if it has a source. Only its SHA-256 is kept."""

    name = models.CharField(max_length=200)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    person = models.ForeignKey(Person, models.CASCADE, null=True, blank=True, related_name="keys")
    workspace = models.ForeignKey(Workspace, models.CASCADE, null=True, blank=True, related_name="keys")
    source = models.CharField(max_length=512, blank=True)
    expires_at = models.DateTimeField(null=True, blank=True)
    expiry_announced = models.BooleanField(default=False, db_default=False, editable=False)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name


class AuditEntry(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="audit")
    who = models.CharField(max_length=254)
    at = models.DateTimeField(default=timezone.now)
    action = models.CharField(max_length=64)
    target = models.TextField()
    changes = models.JSONField(default=dict)

    class Meta:
        verbose_name_plural = "audit entries"


class Notice(models.Model):
    """Something that notifyhub has to announce, waiting to be published as an event."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    name = models.CharField(max_length=200)
    fields = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)
