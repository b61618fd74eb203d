"""Accounts: finding one, and what its own person may change about it."""

from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet, Value
from django.db.models.functions import Lower

from apps.base import documents
from apps.base.errors import Conflict, Forbidden, NotFound
from apps.workspaces import audit, names
from apps.workspaces.access import Actor
from apps.workspaces.models import Person


def called(name_or_email: str) -> QuerySet[Person]:
    """The account with this username or address, in any letter case. No two accounts share either."""
    name = name_or_email.strip()
    if not name or documents.UNSTORABLE.search(name):
        return Person.objects.none()
    # SQLite's LOWER knows only ASCII, so Python's is tried too.
    spellings = [Lower(Value(name)), Value(name.lower())]
    people = Person.objects.alias(lower_name=Lower("username"), lower_address=Lower("email"))
    return people.filter(Q(lower_name__in=spellings) | Q(lower_address__in=spellings))


def find_person(name_or_email: str) -> Person:
    person = called(name_or_email).first()
    if person is None:
        raise NotFound("Nobody has this username or email address. Check its spelling.")
    return person


def lock(person: Person) -> None:
    """Reload the account, and keep other changes to it waiting until the transaction ends."""
    person.refresh_from_db(from_queryset=Person.objects.select_for_update(no_key=True))


def save(person: Person) -> None:
    try:
        with transaction.atomic():
            person.save()
    except IntegrityError:
        raise Conflict("Another account has just taken this username or address. Try again.") from None


@transaction.atomic
def update_account(person: Person, *, email: str | None = None, time_zone: str | None = None) -> Person:
    """Change one's own address or time zone."""
    lock(person)
    before = _settings(person)
    if email is not None:
        _change_address(person, email.strip() and names.clean_address(email))
    if time_zone is not None:
        person.time_zone = names.clean_time_zone(time_zone)
    if changes := audit.difference(before, _settings(person)):
        save(person)
        audit.record_for_account(person, person, "account.update", changes)
    return person


def require_self(actor: Actor, person: Person, to: str) -> None:
    if isinstance(actor, Person) and actor != person:
        raise only_its_person(person, to)


def only_its_person(person: Person, to: str, attr: str | None = None) -> Forbidden:
    return Forbidden(f"An account spans workspaces, so only {person.username} may {to}.", attr=attr)


def _change_address(person: Person, address: str) -> None:
    if called(address).exclude(pk=person.pk).exists():
        raise Conflict("Another account has this address. Use a different one.", attr="email")
    if address.lower() != person.email.lower():
        person.address_unproven = True
    # A username left behind would go on catching the invitations meant for that address's owner.
    if "@" in person.username and address != person.email:
        if not address:
            raise Conflict("Your address is your username. Replace it with another.", attr="email")
        person.username = address
    person.email = address


def _settings(person: Person) -> dict[str, str]:
    return {"username": person.username, "email": person.email, "time_zone": person.time_zone}
