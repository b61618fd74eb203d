"""The ways to get a password or a place: setup, invitation, reset and a temporary password."""

import pytest
from django.utils import timezone

from apps.base.errors import Conflict, Forbidden, Invalid, NotFound
from apps.workspaces import bootstrap, invitations, passwords
from tests.support.account_mail import mailed_link
from tests.support.accounts import PASSWORD, notices, refusal, signed_in, token_of, with_key
from tests.support.people import API, add_member, add_workspace

NOOR = "noor@example.com"


@pytest.fixture
def invite(as_admin):
    def token_for(username):
        answer = as_admin.post(f"{API}/members", {"username": username, "role": "admin", "teams": ["ops"]})
        return token_of(answer.json()["invitation_url"])

    return token_for


@pytest.fixture
def reset_token(mailbox):
    def token_for(name):
        passwords.request_reset(name)
        return token_of(mailed_link(mailbox))

    return token_for


def test_the_setup_link_makes_one_owner_and_outlives_a_weak_password(db):
    token = token_of(bootstrap.first_owner_link())
    with pytest.raises(NotFound):
        bootstrap.create_first_owner("wrong", NOOR, PASSWORD, "acme")
    with pytest.raises(Invalid):
        bootstrap.create_first_owner(token, NOOR, "short", "acme")
    person, _ = bootstrap.create_first_owner(token, NOOR, PASSWORD, "acme")
    places = person.memberships.values_list("workspace__slug", "role")
    assert dict(places) == {"global": "owner", "acme": "owner"}
    assert bootstrap.first_owner_link() is None
    with pytest.raises(NotFound):
        bootstrap.create_first_owner(token, "bo@example.com", PASSWORD, "acme")


def test_a_temporary_password_opens_nothing_until_it_is_changed(operator, member):
    temporary = passwords.issue_temporary_password(operator, member)
    assert refusal(signed_in(member).get("/api/me")) == (403, "password_change_required")
    [notice] = notices("account.temp_password")
    assert (notice["to"], temporary in str(notice)) == ("mara", False)
    passwords.change_password(member, temporary, PASSWORD)
    assert signed_in(member).get("/api/me").status_code == 200


def test_a_temporary_password_is_no_way_up(admin, member, operator):
    deputy = add_member(add_workspace("global"), "dev", role="admin")
    for actor, person in [(admin, member), (deputy, operator)]:
        with pytest.raises(Forbidden):
            passwords.issue_temporary_password(actor, person)


def test_a_new_person_is_a_member_at_once_and_sets_a_password_once(invite, as_admin):
    token = invite(NOOR)
    assert as_admin.get(f"{API}/members/{NOOR}").json()["active"] is True
    assert invitations.accept_with_password(token, PASSWORD).check_password(PASSWORD)
    with pytest.raises(NotFound):
        invitations.accept_with_password(token, PASSWORD)


def test_an_existing_account_joins_by_its_link_once(invite, stranger, as_stranger):
    token = invite("IVO@example.com")
    assert as_stranger.get(API).status_code == 404
    joined = invitations.accept_as(stranger, token)
    assert (joined.role, joined.team_names, as_stranger.get(API).status_code) == ("admin", ["ops"], 200)
    with pytest.raises(NotFound):
        invitations.accept_as(stranger, token)


def test_an_invitation_expires(invite, workspace):
    token = invite(NOOR)
    workspace.invitations.update(expires_at=timezone.now())
    with pytest.raises(NotFound):
        invitations.accept_with_password(token, PASSWORD)


def test_the_inviter_cannot_use_an_existing_accounts_link(invite, admin, stranger):
    token = invite("ivo")
    with pytest.raises(Forbidden):
        invitations.accept_with_password(token, PASSWORD)
    with pytest.raises(Forbidden):
        invitations.accept_as(admin, token)


def test_inviting_an_address_never_captures_its_owner(invite, reset_token):
    held = invitations.accept_with_password(invite(NOOR), "the inviter chose this")
    earlier = [with_key(held), signed_in(held)]
    assert [client.get("/api/me").status_code for client in earlier] == [200, 200]
    with pytest.raises(Conflict):
        bootstrap.bootstrap(NOOR, "home")
    passwords.reset_password(reset_token(NOOR), PASSWORD)
    assert [client.get("/api/me").status_code for client in earlier] == [401, 401]
    assert bootstrap.bootstrap(NOOR, "home").username == NOOR


def test_a_reset_ends_its_own_link_and_the_invitations(invite, reset_token):
    invitation, reset = invite(NOOR), reset_token(NOOR)
    assert passwords.reset_password(reset, PASSWORD).check_password(PASSWORD)
    with pytest.raises(NotFound):
        passwords.reset_password(reset, PASSWORD)
    with pytest.raises(NotFound):
        invitations.accept_with_password(invitation, PASSWORD)


def test_a_renewed_invitation_replaces_the_old_and_never_opens_an_account_in_use(invite, workspace, admin):
    old = invite(NOOR)
    noor = workspace.members.get(person__username=NOOR)
    new = token_of(invitations.renew_invitation(admin, noor))
    with pytest.raises(NotFound):
        invitations.find_invitation(old)
    invitations.accept_with_password(new, PASSWORD)
    with pytest.raises(Conflict):
        invitations.renew_invitation(admin, noor)


def test_a_withdrawn_invitation_admits_nobody(invite, admin, stranger):
    token = invite("ivo")
    invitations.withdraw_invitation(admin, invitations.find_invitation(token))
    with pytest.raises(NotFound):
        invitations.accept_as(stranger, token)
