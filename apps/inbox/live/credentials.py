"""Who may hold a stream, and what it hears. All of the streams' queries are here."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from django.conf import settings
from django.contrib.auth import HASH_SESSION_KEY, SESSION_KEY
from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.models import Session
from django.db.models import Q
from django.http import parse_cookie
from django.utils import timezone
from rest_framework.exceptions import AuthenticationFailed

from apps.base import documents
from apps.base.errors import Forbidden, Refusal
from apps.inbox.live.pubsub import EVERYONE, Topics, topics_of
from apps.workspaces.authentication import key_in
from apps.workspaces.models import Key, Member, Person


class NotSignedIn(Refusal):
    status = 401
    code = "not_authenticated"


@dataclass(frozen=True, slots=True)
class Ticket:
    """What a stream was opened with: a key, or a sign-in under the password's hash of that moment."""

    person_id: int
    key_id: int | None = None
    session_key: str = field(default="", repr=False)
    password: str = field(default="", repr=False)


def admit(authorization: str, cookies: str) -> tuple[Ticket, Topics]:
    ticket = _by_key(authorization) if authorization else _by_sign_in(cookies)
    if topics := still_valid([ticket]).get(ticket):
        return ticket, topics
    raise _not_signed_in()


def still_valid(tickets: Collection[Ticket]) -> dict[Ticket, Topics]:
    """The tickets that still hold, each with its topics. Any number of them costs the same few queries."""
    valid = [
        *_with_keys([ticket for ticket in tickets if ticket.key_id]),
        *_with_sign_ins([ticket for ticket in tickets if ticket.session_key]),
    ]
    members = Member.objects.filter(person__in={ticket.person_id for ticket in valid}, active=True)
    workspaces = defaultdict(list)
    for person_id, workspace_id in members.values_list("person", "workspace"):
        workspaces[person_id].append(workspace_id)
    return {one: EVERYONE | topics_of([one.person_id], workspaces[one.person_id]) for one in valid}


def _with_keys(tickets: list[Ticket]) -> list[Ticket]:
    keys = Key.objects.filter(Q(expires_at=None) | Q(expires_at__gt=timezone.now()))
    ids = set(keys.filter(pk__in={ticket.key_id for ticket in tickets}).values_list("pk", flat=True))
    return [ticket for ticket in tickets if ticket.key_id in ids]


def _with_sign_ins(tickets: list[Ticket]) -> list[Ticket]:
    sessions = Session.objects.filter(pk__in={ticket.session_key for ticket in tickets})
    current = set(sessions.filter(expire_date__gt=timezone.now()).values_list("pk", flat=True))
    people = Person.objects.filter(pk__in={ticket.person_id for ticket in tickets})
    passwords = dict(people.values_list("pk", "password"))
    return [
        ticket
        for ticket in tickets
        if ticket.session_key in current and passwords.get(ticket.person_id) == ticket.password
    ]


def _by_key(authorization: str) -> Ticket:
    try:
        key = key_in(authorization)
    except AuthenticationFailed as failure:
        raise NotSignedIn(str(failure.detail), code=str(failure.get_codes())) from None
    if key.person_id is None:
        raise Forbidden("A source key only publishes. Use a personal key.")
    return Ticket(key.person_id, key_id=key.pk)


def _by_sign_in(cookies: str) -> Ticket:
    """Django's `get_user` may give the session a new key, and a stream cannot hand that to the browser."""
    session_key = parse_cookie(cookies).get(settings.SESSION_COOKIE_NAME, "")
    session = SessionStore(None if documents.UNSTORABLE.search(session_key) else session_key)
    person = Person.objects.filter(pk=session.get(SESSION_KEY, 0)).first()
    if person is None or session.get(HASH_SESSION_KEY) not in _session_hashes(person):
        raise _not_signed_in()
    if person.must_change_password:
        raise Forbidden("Your password is temporary. Change it first.", code="password_change_required")
    return Ticket(person.pk, session_key=session_key, password=person.password)


def _session_hashes(person: Person) -> list[str]:
    return [person.get_session_auth_hash(), *person.get_session_auth_fallback_hash()]


def _not_signed_in() -> NotSignedIn:
    return NotSignedIn("Sign in, or send a personal key as `Authorization: Bearer KEY`.")
