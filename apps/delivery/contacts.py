"""A person's contacts: adding one, confirming it by its code, trying it and removing it.

The functions that send or count a try commit by themselves, so call them outside a transaction. An address is
in no audit entry, since admins read those.
"""

import re
import secrets
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.crypto import constant_time_compare, salted_hmac

from apps.base.deadlocks import retry_on_deadlock
from apps.base.encryption import opened
from apps.base.errors import Conflict, Invalid, NotFound, TooMany
from apps.delivery import gateways, phone_sends
from apps.delivery.answers import Answer, Delivered
from apps.delivery.lanes import mended
from apps.delivery.message import Phone
from apps.delivery.models import Contact, Gateway
from apps.delivery.models.line import contact_lane
from apps.delivery.senders.apprise.targets import clean_address
from apps.events.phone_numbers import is_phone_number
from apps.workspaces import audit, people
from apps.workspaces.access import Actor, System
from apps.workspaces.models import Person
from apps.workspaces.settings_version import account_changed

MAX_CONTACTS = 10
CODE_DIGITS = 6
CODE_LIFETIME = timedelta(minutes=10)
MOST_WRONG_CODES = 5


def contacts_by_person(workspace_id: int) -> Mapping[int, Sequence[int]]:
    """The ids of each member's confirmed contacts. A member who has none is left out."""
    found: dict[int, list[int]] = {}
    for person_id, contact_id in _confirmed_in(workspace_id).values_list("person", "pk"):
        found.setdefault(person_id, []).append(contact_id)
    return found


def phone_numbers(workspace_id: int, *, active: bool = True) -> list[tuple[str, int]]:
    """The confirmed phone numbers of the active members or of the others, each with its person's id."""
    rows = _confirmed_in(workspace_id, person__memberships__active=active).values_list("address", "person")
    return [(address, person_id) for address, person_id in rows if is_phone_number(address)]


def _confirmed_in(workspace_id: int, **more: Any) -> QuerySet[Contact]:
    return Contact.objects.filter(person__memberships__workspace=workspace_id, **more).confirmed()


def add_contact(person: Person, gateway: Gateway, address: str) -> Contact:
    """Add the address and send it a code. Adding one that still waits for its code sends a new code."""
    contact, code, new = _add(person, gateway, clean_address(opened(gateway.url), address))
    try:
        _send_code(contact, code)
    except Conflict:
        if new:
            _drop(Contact.objects.filter(pk=contact.pk, confirmed_at=None), System.NOTIFYHUB)
        raise
    return contact


def resend_code(person: Person, contact: Contact) -> Contact:
    """The code that was sent before stops working."""
    with transaction.atomic():
        _lock(person, contact)
        code = _renew_code(contact)
    _send_code(contact, code)
    return contact


def confirm_contact(person: Person, contact: Contact, code: str) -> Contact:
    """Confirming it again changes nothing."""
    code = re.sub(r"[\s-]", "", code)
    if not re.fullmatch(rf"[0-9]{{{CODE_DIGITS}}}", code):
        raise Invalid("Type the six digits of the code.", attr="code")
    # A refusal inside the transaction would undo the count of wrong codes.
    if not _try_code(person, contact, code):
        spent = contact.wrong_codes >= MOST_WRONG_CODES
        advice = "Ask for a new one." if spent else "Type the latest one that you got."
        raise Invalid(f"This is not the code. {advice}", attr="code", code="wrong_code")
    return contact


@transaction.atomic
def remove_contact(person: Person, contact: Contact) -> None:
    """Lines that wait for it are skipped when they fall due."""
    _lock(person, contact)
    _drop(Contact.objects.filter(pk=contact.pk), person)


def page_me_now(person: Person, contact: Contact) -> Answer:
    """Send an urgent test page to one's own contact, and return what its gateway answered."""
    with transaction.atomic():
        _lock(person, contact)
        if not contact.confirmed:
            raise Conflict("Confirm this contact first, with the code that it was sent.", code="unconfirmed")
        phone_sends.count_test(person, Phone.of(contact))
    answer = phone_sends.send_test_page(Phone.of(contact))
    if isinstance(answer, Delivered):
        mended(contact_lane(contact.pk), answered=True)
    return answer


@transaction.atomic
def count_channel_test(person: Person) -> None:
    """The phone channel's Test goes to all the person's contacts, and counts as one test page."""
    people.lock(person)
    gateways.lock_global()
    if contact := person.contacts.confirmed().first():
        phone_sends.count_test(person, Phone.of(contact))


def on_sign_ins_ended(person: Person, spared: str | None = None, **_: Any) -> None:
    """A reset or a temporary password takes the account back from whoever had it, and so from their phones.

    A person who changes their own password keeps theirs, or a routine change would silence their pager.
    """
    if spared is None:
        _drop(person.contacts.all(), System.NOTIFYHUB)


def no_such_contact() -> NotFound:
    return NotFound("You have no contact with this id. Your list of contacts gives the ids.")


@retry_on_deadlock
@transaction.atomic
def _add(person: Person, gateway: Gateway, address: str) -> tuple[Contact, str, bool]:
    """The contact, its code, and whether it is new."""
    people.lock(person)
    gateways.lock(gateway)
    theirs = list(person.contacts.all())
    if known := next((one for one in theirs if (one.gateway_id, one.address) == (gateway.pk, address)), None):
        return known, _renew_code(known), False
    if len(theirs) >= MAX_CONTACTS:
        raise Conflict(f"You have {MAX_CONTACTS} contacts. Remove one first.", code="too_many_contacts")
    contact = Contact.objects.create(person=person, gateway=gateway, address=address)
    audit.record_for_account(person, person, "contact.add", {"gateway": gateway.name})
    return contact, _renew_code(contact), True


def _renew_code(contact: Contact) -> str:
    if contact.confirmed:
        raise Conflict("You have confirmed this contact already.", attr="address", code="confirmed")
    phone_sends.count_code(contact.person, Phone.of(contact))
    code = f"{secrets.randbelow(10**CODE_DIGITS):0{CODE_DIGITS}}"
    contact.code_digest, contact.wrong_codes = _digest(contact, code), 0
    contact.code_expires_at = timezone.now() + CODE_LIFETIME
    contact.save(update_fields=["code_digest", "wrong_codes", "code_expires_at"])
    return code


def _send_code(contact: Contact, code: str) -> None:
    answer = phone_sends.send_code(Phone.of(contact), code, CODE_LIFETIME)
    if not isinstance(answer, Delivered):
        advice = "Check the address, or tell an operator."
        raise Conflict(f"The code could not be sent. {answer.detail} {advice}", code="code_not_sent")


@retry_on_deadlock
@transaction.atomic
def _try_code(person: Person, contact: Contact, code: str) -> bool:
    _lock(person, contact)
    if contact.confirmed:
        return True
    now = timezone.now()
    if contact.wrong_codes >= MOST_WRONG_CODES:
        raise TooMany("Too many wrong codes were typed. Ask for a new one.", attr="code")
    if contact.code_expires_at is None or contact.code_expires_at <= now:
        raise Invalid("This code has expired. Ask for a new one.", attr="code", code="expired_code")
    if not constant_time_compare(_digest(contact, code), contact.code_digest):
        contact.wrong_codes += 1
        contact.save(update_fields=["wrong_codes"])
        return False
    contact.confirmed_at, contact.code_digest, contact.code_expires_at = now, "", None
    contact.save(update_fields=["confirmed_at", "code_digest", "code_expires_at"])
    audit.record_for_account(person, person, "contact.confirm", {"gateway": contact.gateway.name})
    account_changed(person)
    return True


def _digest(contact: Contact, code: str) -> str:
    return salted_hmac("notifyhub.contact", f"{contact.pk}:{code}", algorithm="sha256").hexdigest()


def _lock(person: Person, contact: Contact) -> None:
    """Read the contact again, once no other request can change it or its gateway."""
    people.lock(person)
    gateways.lock_global()
    try:
        contact.refresh_from_db(from_queryset=person.contacts.all())
    except Contact.DoesNotExist:
        raise no_such_contact() from None


@transaction.atomic
def _drop(contacts: QuerySet[Contact], actor: Actor) -> None:
    for contact in contacts.select_related("person", "gateway").order_by("pk"):
        deleted, _ = Contact.objects.filter(pk=contact.pk).delete()
        if deleted:
            audit.record_for_account(
                actor, contact.person, "contact.remove", {"gateway": contact.gateway.name}
            )
            account_changed(contact.person)
