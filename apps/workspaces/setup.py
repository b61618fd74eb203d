"""The one-time link that makes a new installation's first owner."""

from django.db import transaction
from django.urls import reverse
from django.utils.crypto import constant_time_compare, salted_hmac

from apps.base.errors import NotFound
from apps.base.links import absolute
from apps.workspaces import access, passwords
from apps.workspaces.access import System
from apps.workspaces.bootstrap import make_owner, operator_account
from apps.workspaces.models import Person, Workspace
from apps.workspaces.workspaces import global_workspace


def first_owner_link() -> str | None:
    """None once an account exists."""
    return None if Person.objects.exists() else absolute(reverse("setup", args=[_token()]))


def check_setup_link(token: str) -> None:
    if not (token.isascii() and constant_time_compare(token, _token())) or Person.objects.exists():
        raise NotFound("This link works only until the first account exists. Sign in instead.")


@transaction.atomic
def create_first_owner(
    token: str, email: str, password: str, slug: str, name: str = ""
) -> tuple[Person, Workspace]:
    access.lock(global_workspace())
    check_setup_link(token)
    person = operator_account(email)
    passwords.choose(person, password)
    return person, make_owner(System.NOTIFYHUB, person, slug, name)


def _token() -> str:
    # Derived and not stored, so that every process and every restart prints the same link.
    installed_at = global_workspace().created_at.isoformat()
    return salted_hmac("notifyhub.setup", installed_at, algorithm="sha256").hexdigest()[:32]
