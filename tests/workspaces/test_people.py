import pytest
from django.contrib.auth import authenticate

from apps.base.errors import Conflict, Invalid
from apps.workspaces import invitations, keys, passwords
from apps.workspaces.bootstrap import bootstrap
from apps.workspaces.models import Notice
from tests.support.account_mail import mailed_link
from tests.support.accounts import token_of
from tests.support.people import API


@pytest.mark.parametrize("path", ["members", "members/ada@example.com", "audit"])
def test_only_admins_read_settings(as_admin, as_member, as_stranger, path):
    assert [one.get(f"{API}/{path}").status_code for one in (as_admin, as_member, as_stranger)] == [
        200,
        403,
        404,
    ]


def test_a_source_key_reads_nothing(as_admin, client):
    key = as_admin.post(f"{API}/keys", {"name": "ci", "source": "ci"}).json()["key"]
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {key}"
    assert [client.get(f"/api/workspaces/{slug}/keys").status_code for slug in ("acme", "global")] == [
        403,
        404,
    ]


def test_an_admin_changes_roles_but_no_address_and_the_last_owner_stays(as_admin, member):
    assert as_admin.patch(f"{API}/members/mara", {"role": "admin", "teams": ["ops"]}).json()["teams"] == [
        "ops"
    ]
    assert as_admin.patch(f"{API}/members/mara", {"email": "x@example.com"}).status_code == 403
    assert as_admin.delete(f"{API}/members/ada").status_code == 409


def test_inviting_an_address_does_not_capture_its_owner(as_admin, mailbox, client):
    link = as_admin.post(f"{API}/members", {"username": "zoe@example.com", "role": "member"}).json()
    held = invitations.accept_with_password(link["invitation_url"].rpartition("/")[2], "inviter's own")
    keys.create_personal_key(held, held, "kept")
    with pytest.raises(Conflict):
        bootstrap("zoe@example.com", "acme")
    passwords.request_reset("ZOE@example.com")
    passwords.reset_password(token_of(mailed_link(mailbox)), "taken back now")
    assert not held.keys.exists()
    key = bootstrap("zoe@example.com", "acme").key
    assert client.get("/api/me", HTTP_AUTHORIZATION=f"Bearer {key}").json()["operator"]


def test_failures_under_any_spelling_lock_the_one_account(admin, rf):
    admin.set_password("right")
    admin.save()
    assert authenticate(rf.post("/"), username="ADA@example.com", password="right") == admin
    for name in ["Ada", "ada@example.com"] * 5:
        authenticate(rf.post("/"), username=name, password="wrong")
    assert authenticate(rf.post("/"), username="ada", password="right") is None
    assert Notice.objects.filter(name="security.brute_force").count() == 1


def test_bootstrap_audits_a_new_password_but_not_the_same_one_again(workspace):
    for password in ("the first one", "the first one", "the second one"):
        bootstrap("zoe@example.com", "acme", password)
    assert workspace.audit.filter(action="account.change_password").count() == 2


@pytest.mark.parametrize("password", ["the first one", "the second one"])
def test_bootstrap_with_a_password_lets_a_locked_out_operator_in(password, workspace, rf):
    bootstrap("zoe@example.com", "acme", "the first one")
    for _ in range(10):
        authenticate(rf.post("/"), username="zoe@example.com", password="wrong")
    assert authenticate(rf.post("/"), username="zoe@example.com", password="the first one") is None

    bootstrap("zoe@example.com", "acme", password)
    assert authenticate(rf.post("/"), username="zoe@example.com", password=password)


def test_bootstrap_refuses_a_password_that_is_not_utf_8(workspace):
    with pytest.raises(Invalid, match="broken characters"):
        bootstrap("zoe@example.com", "acme", "caf\udce9 au lait")
    assert not workspace.members.exists()
