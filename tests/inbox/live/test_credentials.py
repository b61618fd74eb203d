from datetime import timedelta

import pytest
from django.utils import timezone

from apps.base.errors import Forbidden
from apps.inbox.live.credentials import NotSignedIn, authenticate, still_valid
from apps.inbox.live.pubsub import EVERYONE, topics_of
from apps.workspaces import keys, passwords
from apps.workspaces.access import System
from apps.workspaces.models import Key, Member, Person


@pytest.fixture
def person(member):
    return Person.objects.get(username="mara")


@pytest.fixture
def cookie(client, person):
    client.force_login(person, "apps.workspaces.sign_in.PasswordBackend")
    return f"theme=dark; sessionid={client.session.session_key}"


def test_a_stream_hears_its_person_and_their_workspaces_only(cookie, person, workspace, stranger):
    credential, topics = authenticate("", cookie)
    assert topics == EVERYONE | topics_of([person.pk], [workspace.pk])
    Member.objects.filter(person=person).update(active=False)
    assert still_valid([credential]) == {credential: EVERYONE | topics_of([person.pk], [])}


def test_signing_out_ends_a_credential(cookie, client):
    credential, _ = authenticate("", cookie)
    client.logout()
    assert still_valid([credential]) == {}


def test_a_new_password_ends_a_credential_and_its_sign_in(cookie, person):
    credential, _ = authenticate("", cookie)
    passwords.store(person, "another long password")
    assert still_valid([credential]) == {}
    with pytest.raises(NotSignedIn):
        authenticate("", cookie)


def test_a_key_that_expires_ends_its_credential(person):
    _, token = keys.create_personal_key(person, person, "script")
    credential, _ = authenticate(f"Bearer {token}", "")
    Key.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert still_valid([credential]) == {}


def test_a_source_key_and_a_temporary_password_open_no_stream(cookie, workspace):
    _, token = keys.create_source_key(System.COMMAND_LINE, workspace, "ci", "ci")
    Person.objects.update(must_change_password=True)
    for credentials in ((f"Bearer {token}", ""), ("", cookie)):
        with pytest.raises(Forbidden):
            authenticate(*credentials)


@pytest.mark.parametrize(
    "credentials",
    [("", ""), ("Bearer nh_no", ""), ("", "sessionid=unknown-one"), ("", r'sessionid="abcdefgh\000"')],
)
def test_unknown_credentials_open_no_stream(db, credentials):
    with pytest.raises(NotSignedIn):
        authenticate(*credentials)
