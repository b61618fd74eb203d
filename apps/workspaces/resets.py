"""Resetting a password by email, which is also how an address's owner takes their account back."""

import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.tokens import default_token_generator
from django.core.mail import get_connection, send_mail
from django.db import connections, transaction
from django.utils import timezone

from apps.base.errors import Conflict, NotFound
from apps.base.links import absolute
from apps.workspaces import audit, passwords, people
from apps.workspaces.models import Person

logger = logging.getLogger(__name__)

BETWEEN_MAILS = timedelta(minutes=1)

_background = ThreadPoolExecutor(max_workers=1, thread_name_prefix="resets")


def request_reset_unwatched(name_or_email: str) -> None:
    """Return before the account is even looked up, so that the time taken does not tell whether it exists."""
    _require_email()
    _background.submit(_request_in_background, name_or_email)


def request_reset(name_or_email: str) -> None:
    """Mail a link to the account's address. The result does not tell whether there is such an account."""
    _require_email()
    now = timezone.now()
    due = people.called(name_or_email).exclude(email="").exclude(reset_sent_at__gt=now - BETWEEN_MAILS)
    person = due.first()
    if person and due.update(reset_sent_at=now):
        try:
            _mail(person, absolute(f"/reset/{person.pk}-{default_token_generator.make_token(person)}"))
        except OSError:
            logger.exception("The password reset for %s could not be mailed.", person.username)


def find_reset(token: str) -> Person:
    """Whose link this is. It dies when the password or the address changes."""
    number, _, proof = token.partition("-")
    person = Person.objects.filter(pk=number).first() if number.isdecimal() and len(number) < 19 else None
    if person is None or not proof.isascii() or not default_token_generator.check_token(person, proof):
        raise NotFound("This link was used or has expired. Ask for a new one.")
    return person


@transaction.atomic
def reset_password(token: str, password: str) -> Person:
    """Set the password, and revoke every key, sign-in and password link that an earlier holder has."""
    people.lock(find_reset(token))
    # Again, now that nobody else can be spending the same link.
    person = find_reset(token)
    passwords.choose(person, password)
    person.address_unproven = False
    person.save(update_fields=["address_unproven"])
    passwords.sign_ins_ended.send(Person, person=person)
    revoked, _ = person.keys.all().delete()
    audit.record_for_account(person, person, "account.reset_password", {"keys_revoked": revoked})
    return person


def _require_email() -> None:
    if not settings.EMAIL:
        raise Conflict("This installation sends no email. Ask an operator for a temporary password.")


def _request_in_background(name_or_email: str) -> None:
    try:
        request_reset(name_or_email)
    except Exception:
        logger.exception("A request for a password reset failed.")
    finally:
        connections.close_all()


def _mail(person: Person, link: str) -> None:
    smtp = settings.EMAIL or {}
    connection = get_connection(
        smtp["EMAIL_BACKEND"],
        host=smtp["EMAIL_HOST"],
        port=smtp["EMAIL_PORT"],
        username=smtp["EMAIL_HOST_USER"],
        password=smtp["EMAIL_HOST_PASSWORD"],
        use_tls=smtp.get("EMAIL_USE_TLS"),
        use_ssl=smtp.get("EMAIL_USE_SSL"),
        timeout=10,
    )
    text = (
        f"Open this link within an hour to choose a new password for {person.username}:\n\n{link}\n\n"
        "That also revokes the account's keys and signs it out everywhere.\n"
        "If you did not ask for this, you can ignore it.\n"
    )
    send_mail("Reset your notifyhub password", text, None, [person.email], connection=connection)
