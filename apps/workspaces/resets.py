"""Resetting a password by email, which is also how an address's owner takes their account back."""

from datetime import timedelta

from django.conf import settings
from django.contrib.auth.tokens import default_token_generator
from django.db import transaction
from django.urls import reverse

from apps.base.errors import Conflict, NotFound
from apps.base.links import absolute
from apps.workspaces import addresses, audit, passwords, people
from apps.workspaces.models import AccountMail, Person

BETWEEN_MAILS = timedelta(minutes=1)


def request_reset(name_or_email: str) -> None:
    """Queue a link for the account's address.

    It does the same work whether or not there is such an account, so that the time taken does not tell.
    The worker drops what is for nobody, or comes too soon after the last.
    """
    if not settings.EMAIL:
        raise Conflict("This installation sends no email. Ask an operator for a temporary password.")
    person = next(iter(people.signing_in_as(name_or_email)), None)
    AccountMail.objects.create(kind=AccountMail.Kind.RESET, person=person)


def admit(mail: AccountMail, person: Person) -> bool:
    """Whether a new request is to be mailed. If so, it takes the place of any that waits for a retry."""
    if person.reset_sent_at and abs(mail.created_at - person.reset_sent_at) < BETWEEN_MAILS:
        return False
    person.reset_sent_at = mail.created_at
    person.save(update_fields=["reset_sent_at"])
    person.mails.filter(kind=AccountMail.Kind.RESET, attempts__gt=0).delete()
    return True


def link_for(person: Person) -> str:
    token = f"{person.pk}-{default_token_generator.make_token(person)}"
    return absolute(reverse("reset-link", args=[token]))


def find_reset(token: str) -> Person:
    """Whose link this is. It dies when the password or the address changes."""
    number, _, proof = token.partition("-")
    person = Person.objects.filter(pk=number).first() if number.isdecimal() and len(number) < 19 else None
    if person is None or not proof.isascii() or not default_token_generator.check_token(person, proof):
        raise NotFound("This link was used or has expired. Ask for a new one.")
    return person


@transaction.atomic
def reset_password(token: str, password: str) -> Person:
    """Set the password, and revoke every key, sign-in and link that an earlier holder has."""
    people.lock(find_reset(token))
    # Again, now that nobody else can be spending the same link.
    person = find_reset(token)
    passwords.choose(person, password)
    person.address_unproven = False
    person.save(update_fields=["address_unproven"])
    addresses.after_reset(person)
    passwords.sign_ins_ended.send(Person, person=person)
    revoked, _ = person.keys.all().delete()
    audit.record_for_account(person, person, "account.reset_password", {"keys_revoked": revoked})
    return person
