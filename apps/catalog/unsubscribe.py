"""The link in an email that turns its types' email off for its reader, without a sign-in."""

from dataclasses import dataclass

from django.core import signing

from apps.base.errors import NotFound
from apps.base.links import absolute
from apps.catalog.entries import audiences_by_type
from apps.catalog.preferences import set_preferences
from apps.events.planning import EMAIL
from apps.workspaces.models import Member

_SALT = "unsubscribe"
# A header's line holds 998 characters. The link of a summary with more types names none, and means all.
MOST_TYPES = 8


@dataclass(frozen=True, slots=True)
class Subscription:
    member: Member
    types: list[str]

    def end(self) -> None:
        # A type that has left the catalog sends nothing more.
        known = audiences_by_type(self.member.workspace)
        ending = [type_ for type_ in self.types or known if type_ in known]
        set_preferences(self.member, {type_: {EMAIL: False} for type_ in ending})


def unsubscribe_url(workspace_id: int, person_id: int, *types: str) -> str:
    named = types if len(types) <= MOST_TYPES else ()
    token = signing.Signer(salt=_SALT).sign_object([workspace_id, person_id, *named])
    return absolute(f"/unsubscribe/{token}")


def find_subscription(token: str) -> Subscription:
    try:
        workspace_id, person_id, *types = signing.Signer(salt=_SALT).unsign_object(token)
        members = Member.objects.select_related("workspace", "person")
        return Subscription(members.get(workspace_id=workspace_id, person_id=person_id), types)
    except (signing.BadSignature, Member.DoesNotExist):
        raise NotFound(
            "This link no longer works. Sign in and open Preferences to choose your email."
        ) from None
