"""The link in a rule's email or push message that acknowledges its event, without a sign-in."""

from dataclasses import dataclass
from uuid import UUID

from django.core import signing
from django.db import transaction
from django.db.models import Q, QuerySet

from apps.base.deadlocks import retry_on_deadlock
from apps.base.errors import NotFound
from apps.base.links import link_ending_in
from apps.events.models import Event
from apps.events.reasons import Reason
from apps.inbox import services
from apps.inbox.models import Item
from apps.inbox.selectors import Reader
from apps.rules import selectors
from apps.rules.models import Escalation
from apps.workspaces.models import Member

_SALT = "acknowledge"


@dataclass(frozen=True, slots=True)
class Standing:
    """Where an event stands for one of its recipients."""

    item: Item | None
    # What their acknowledgement would stop.
    stoppable: list[selectors.Pending]
    escalated: bool
    answered: bool

    @property
    def open(self) -> bool:
        """Whether acknowledging would change anything."""
        return bool(self.stoppable or (self.item and self.item.unread))


@dataclass(frozen=True, slots=True)
class Call:
    """An event, and a member who was asked to acknowledge it."""

    event: Event
    member: Member

    def standing(self) -> Standing:
        uid, person_id = self.event.uid, self.member.person_id
        decided = any(decision["reason"] == Reason.ACKNOWLEDGED for decision in self.event.decisions)
        return Standing(
            item=self._items().first(),
            stoppable=selectors.stoppable_by(person_id, uid),
            escalated=self.event.lines.filter(escalation=True).exists(),
            answered=decided or any(answered for _, answered in selectors.running([uid])),
        )

    @retry_on_deadlock
    @transaction.atomic
    def acknowledge(self) -> Standing:
        """Returns how things stood just before."""
        # Locked before the item (see `apps.base.deadlocks`), so that this and an escalation cannot overlap.
        escalations = list(self.event.escalations.order_by("pk").select_for_update())
        before, person_id = self.standing(), self.member.person_id
        # The item alone will not do: there may be none, or a shared one that a bystander has cleared.
        theirs = [one.pk for one in escalations if person_id in one.first_wave]
        Escalation.objects.filter(pk__in=theirs, acknowledged_by_id=None).update(acknowledged_by_id=person_id)
        services.acknowledge(Reader(self.member.person), self._items())
        return before

    def _items(self) -> QuerySet[Item]:
        return self.event.items.filter(Q(recipient=self.member.person_id) | Q(recipient=None))


def acknowledge_url(event_uid: UUID | str, person_id: int) -> str:
    token = signing.Signer(salt=_SALT).sign_object([str(event_uid), person_id])
    return link_ending_in("acknowledge", token)


def find_call(token: str) -> Call:
    try:
        uid, person_id = signing.Signer(salt=_SALT).unsign_object(token)
        event = Event.objects.get(uid=uid)
        members = Member.objects.select_related("workspace", "person").filter(active=True)
        return Call(event, members.get(workspace_id=event.workspace_id, person_id=person_id))
    except (signing.BadSignature, Event.DoesNotExist, Member.DoesNotExist):
        raise NotFound("This link no longer works. Sign in and look in your inbox.") from None
