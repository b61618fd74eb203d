"""Codes and tests: sends to a phone that someone asks for and waits on, outside the ledger.

Each may cost money, and a code goes to an address that nobody has confirmed. So few can be asked for.
"""

from dataclasses import replace
from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.crypto import salted_hmac

from apps.base.errors import Forbidden, TooMany
from apps.base.words import span
from apps.delivery.answers import Answer
from apps.delivery.channel_testing import own_message, send_all
from apps.delivery.message import Message, Phone
from apps.delivery.models import AskedSend, Channel
from apps.events.levels import Level
from apps.events.planning import PHONE
from apps.workspaces import access
from apps.workspaces.models import Person

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
# How many may be asked for within each span.
CODES_BY_PERSON = {HOUR: 5, DAY: 10}
CODES_TO_ADDRESS = {HOUR: 3, DAY: 6}
TESTS_BY_PERSON = {HOUR: 10, DAY: 30}


def count_code(person: Person, phone: Phone) -> None:
    """Count it, or raise `TooMany`. The caller has locked Global, since the address's count spans people."""
    now, codes = timezone.now(), AskedSend.objects.filter(purpose=AskedSend.Purpose.CODE)
    _check(codes.filter(person=person), CODES_BY_PERSON, now, "You have asked for too many codes.")
    # Each gateway has its own count, so that someone whose SMS never arrives can still ask for a call.
    to_address = codes.filter(gateway=phone.gateway, address_digest=_digest(phone))
    _check(to_address, CODES_TO_ADDRESS, now, "This address has been sent too many codes.")
    _count(AskedSend.Purpose.CODE, person, phone, now)


def count_test(person: Person, phone: Phone) -> None:
    """Count it, or raise `TooMany`. The caller has locked the person and Global."""
    now, tests = timezone.now(), AskedSend.objects.filter(purpose=AskedSend.Purpose.TEST, person=person)
    _check(tests, TESTS_BY_PERSON, now, "You have sent too many tests.")
    _count(AskedSend.Purpose.TEST, person, phone, now)


def send_code(phone: Phone, code: str, lifetime: timedelta) -> Answer:
    body = f"{code} confirms this phone. It works for {span(lifetime)}. If you did not ask for it, ignore it."
    return _send(replace(own_message("Your notifyhub code", body), phone=phone, code=code))


def send_test_page(phone: Phone) -> Answer:
    """It is urgent, so that it shows whether a real page would get past the phone's silent mode."""
    message = own_message(
        "A test page from notifyhub", "This is how an urgent alert reaches you.", Level.URGENT
    )
    return _send(replace(message, phone=phone))


def _send(message: Message) -> Answer:
    """It belongs to no workspace, so it goes on a channel with the default settings."""
    return send_all(Channel(name=PHONE, kind=PHONE), [message])[0]


def _check(asked: QuerySet[AskedSend], limits: dict[timedelta, int], now: datetime, problem: str) -> None:
    times = list(asked.filter(at__gt=now - DAY).order_by("-at").values_list("at", flat=True))
    waits = [times[most - 1] + within - now for within, most in limits.items() if len(times) >= most]
    if (wait := max(waits, default=timedelta())) > timedelta():
        raise TooMany(f"{problem} Try again in {span(wait)}.")


def _count(purpose: str, person: Person, phone: Phone, now: datetime) -> None:
    # Someone who has left can still sign in, and must not send at the installation's cost.
    if not access.workspaces_of(person).exists():
        raise Forbidden("Only an active member of a workspace can have a phone paged. Ask an admin.")
    # Those in the future were written before the clock was set back.
    AskedSend.objects.exclude(at__range=(now - DAY, now + DAY)).delete()
    AskedSend.objects.create(
        purpose=purpose, person=person, gateway=phone.gateway, address_digest=_digest(phone), at=now
    )


def _digest(phone: Phone) -> str:
    return salted_hmac("notifyhub.phone", phone.address.lstrip("+").lower(), algorithm="sha256").hexdigest()
