"""The link in a rule's email with which someone who is no member stops it, or takes that back."""

from dataclasses import dataclass

from django.core import signing
from django.db import transaction

from apps.base.errors import NotFound
from apps.base.links import absolute
from apps.rules.models import Unsubscribed
from apps.workspaces import audit
from apps.workspaces.access import System
from apps.workspaces.models import Workspace

_SALT = "outsider"


@dataclass(frozen=True, slots=True)
class Outsider:
    workspace: Workspace
    address: str

    @property
    def unsubscribed(self) -> bool:
        return self.workspace.unsubscribed.filter(address=self.address).exists()

    @transaction.atomic
    def unsubscribe(self) -> None:
        _, created = Unsubscribed.objects.get_or_create(workspace=self.workspace, address=self.address)
        if created:
            audit.record(System.NOTIFYHUB, self.workspace, "outsider.unsubscribe", self.address)

    @transaction.atomic
    def resubscribe(self) -> None:
        deleted, _ = self.workspace.unsubscribed.filter(address=self.address).delete()
        if deleted:
            audit.record(System.NOTIFYHUB, self.workspace, "outsider.resubscribe", self.address)


def unsubscribe_url(workspace_id: int, address: str) -> str:
    token = signing.Signer(salt=_SALT).sign_object([workspace_id, address.lower()])
    return absolute(f"/unsubscribe/address/{token}")


def find_outsider(token: str) -> Outsider:
    try:
        workspace_id, address = signing.Signer(salt=_SALT).unsign_object(token)
        return Outsider(Workspace.objects.get(pk=workspace_id), address)
    except (signing.BadSignature, Workspace.DoesNotExist):
        raise NotFound("This link no longer works. Use the one in the latest email.") from None
