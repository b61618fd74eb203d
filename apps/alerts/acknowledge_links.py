"""The signed link in a personal message, with which its reader takes the alert without a sign-in.

An event that has no alert can have the link too. It then only marks the reader's item as read.

The link must fit into an SMS and leave room for a title. So its token is one number of about 35 letters and
digits, whose bits are the person's id, the event's uid and a signature.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID

from django.conf import settings
from django.core import signing
from django.db import transaction
from django.db.models import QuerySet
from django.utils.crypto import constant_time_compare, salted_hmac

from apps.alerts.selectors import find_alert
from apps.alerts.services import acknowledge
from apps.base.errors import Conflict, NotFound
from apps.base.links import link_ending_in
from apps.events.models import Alert, Event
from apps.inbox.models import Item
from apps.inbox.selectors import Reader, is_for
from apps.inbox.services import mark_read
from apps.workspaces.models import Member

_SALT = "acknowledge"
_UID_BITS = 128
# A signature can be guessed only by asking the server, once for each guess.
_SIGNATURE_BYTES = 9


@dataclass(frozen=True, slots=True)
class AcknowledgeLink:
    """What a link names, as it was when the link was read."""

    event: Event
    member: Member
    alert: Alert | None

    @property
    def is_theirs(self) -> bool:
        alert = self.alert
        return (
            alert is not None and alert.is_acknowledged and alert.acknowledged_by_id == self.member.person_id
        )

    def items(self) -> QuerySet[Item]:
        return self.event.items.filter(is_for(Reader(self.member.person)))

    def acknowledge(self) -> "AcknowledgeLink":
        """Take the alert if it is still open, and return the link as it then is."""
        if self.alert:
            with suppress(Conflict):
                return AcknowledgeLink(self.event, self.member, acknowledge(self.member, self.alert.pk))
        with transaction.atomic():
            mark_read(Reader(self.member.person), self.items())
        return _link_to(self.event, self.member)


def acknowledge_url(event_uid: UUID | str, person_id: int) -> str:
    number = person_id << _UID_BITS | UUID(str(event_uid)).int
    return link_ending_in("acknowledge", _token(number, settings.SECRET_KEY))


def read_acknowledge_link(token: str) -> AcknowledgeLink:
    """The link works while its person is an active member who may see the alert."""
    try:
        uid, person_id = _read_token(token)
        event = Event.objects.get(uid=uid)
        members = Member.objects.select_related("workspace", "person").filter(active=True)
        return _link_to(event, members.get(workspace_id=event.workspace_id, person_id=person_id))
    except (signing.BadSignature, Event.DoesNotExist, Member.DoesNotExist, NotFound):
        raise NotFound("This link no longer works. Sign in and look in your inbox.") from None


def _token(number: int, key: str) -> str:
    signature = salted_hmac(_SALT, str(number), key, algorithm="sha256").digest()[:_SIGNATURE_BYTES]
    return signing.b62_encode(number << 8 * _SIGNATURE_BYTES | int.from_bytes(signature))


def _read_token(token: str) -> tuple[UUID, int]:
    if not re.fullmatch(r"[0-9A-Za-z]{1,50}", token):
        # People's mailboxes hold links whose token is Django's signed JSON.
        uid, person_id = signing.Signer(salt=_SALT).unsign_object(token)
        return UUID(uid), person_id
    number = signing.b62_decode(token) >> 8 * _SIGNATURE_BYTES
    keys = (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)
    if not any(constant_time_compare(token, _token(number, key)) for key in keys):
        raise signing.BadSignature
    person_id, uid = divmod(number, 1 << _UID_BITS)
    return UUID(int=uid), person_id


def _link_to(event: Event, member: Member) -> AcknowledgeLink:
    return AcknowledgeLink(event, member, find_alert(member, event.alert_id) if event.alert_id else None)
