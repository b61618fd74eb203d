"""The signed link in a rule's email or push message, which acknowledges the event without a sign-in."""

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
class AcknowledgeState:
    """What the link's page tells one recipient about an event."""

    item: Item | None
    # The escalations that their acknowledgement would stop.
    stoppable: list[selectors.PendingEscalation]
    escalated: bool
    acknowledged: bool

    @property
    def can_acknowledge(self) -> bool:
        """Whether acknowledging would change anything."""
        return bool(self.stoppable or (self.item and self.item.unread))


@dataclass(frozen=True, slots=True)
class AcknowledgeLink:
    """What a link names: an event, and the member who was asked to acknowledge it."""

    event: Event
    member: Member

    def state(self) -> AcknowledgeState:
        uid, person_id = self.event.uid, self.member.person_id
        decided = any(decision["reason"] == Reason.ACKNOWLEDGED for decision in self.event.decisions)
        return AcknowledgeState(
            item=self._items().first(),
            stoppable=selectors.stoppable_by(person_id, uid),
            escalated=self.event.lines.filter(step__gt=0).exists(),
            acknowledged=decided
            or any(acknowledged for _, acknowledged in selectors.running_escalations([uid])),
        )

    @retry_on_deadlock
    @transaction.atomic
    def acknowledge(self) -> AcknowledgeState:
        """Acknowledge the event, and return the state just before, so the page can say what was stopped."""
        # Lock the escalations before the item, in the same order as the worker that escalates. Then either
        # the acknowledgement or the escalation is clearly first.
        escalations = list(self.event.escalations.order_by("pk").select_for_update())
        before, person_id = self.state(), self.member.person_id
        # Record it on the escalations too. The person may have no item, or only a shared item that someone
        # outside the first step has already cleared.
        theirs = [one.pk for one in escalations if person_id in one.recipient_ids]
        Escalation.objects.filter(pk__in=theirs, acknowledged_by_id=None).update(acknowledged_by_id=person_id)
        services.acknowledge(Reader(self.member.person), self._items())
        return before

    def _items(self) -> QuerySet[Item]:
        return self.event.items.filter(Q(recipient=self.member.person_id) | Q(recipient=None))


def acknowledge_url(event_uid: UUID | str, person_id: int) -> str:
    token = signing.Signer(salt=_SALT).sign_object([str(event_uid), person_id])
    return link_ending_in("acknowledge", token)


def read_acknowledge_link(token: str) -> AcknowledgeLink:
    try:
        uid, person_id = signing.Signer(salt=_SALT).unsign_object(token)
        event = Event.objects.get(uid=uid)
        members = Member.objects.select_related("workspace", "person").filter(active=True)
        return AcknowledgeLink(event, members.get(workspace_id=event.workspace_id, person_id=person_id))
    except (signing.BadSignature, Event.DoesNotExist, Member.DoesNotExist):
        raise NotFound("This link no longer works. Sign in and look in your inbox.") from None
