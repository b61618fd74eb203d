"""The link in an email that turns one type's email off for its reader, without a sign-in."""

from contextlib import suppress
from dataclasses import dataclass

from django.core import signing

from apps.base.errors import Invalid, NotFound
from apps.base.links import absolute
from apps.catalog.preferences import set_preferences
from apps.events.planning import EMAIL
from apps.workspaces.models import Member

_SALT = "unsubscribe"


@dataclass(frozen=True, slots=True)
class Subscription:
    member: Member
    type: str

    def end(self) -> None:
        # A type that has left the catalog sends nothing more.
        with suppress(Invalid):
            set_preferences(self.member, {self.type: {EMAIL: False}})


def unsubscribe_url(workspace_id: int, person_id: int, type_: str) -> str:
    token = signing.Signer(salt=_SALT).sign_object([workspace_id, person_id, type_])
    return absolute(f"/unsubscribe/{token}")


def find_subscription(token: str) -> Subscription:
    try:
        workspace_id, person_id, type_ = signing.Signer(salt=_SALT).unsign_object(token)
        members = Member.objects.select_related("workspace", "person")
        return Subscription(members.get(workspace_id=workspace_id, person_id=person_id), type_)
    except (signing.BadSignature, Member.DoesNotExist):
        raise NotFound(
            "This link no longer works. Sign in and open Preferences to choose your email."
        ) from None
