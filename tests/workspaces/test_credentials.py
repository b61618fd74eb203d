from base64 import b64encode
from datetime import timedelta

import pytest
from django.contrib.auth import authenticate
from django.utils import timezone

from apps.workspaces import keys, passwords
from apps.workspaces.authentication import ON_SOCKET
from tests.support.accounts import PASSWORD, bearer, notices, refusal, signed_in, with_key
from tests.support.pages import visitor
from tests.support.people import API


def test_a_key_works_as_the_password_of_basic(client, admin):
    _, token = keys.create_personal_key(admin, admin, "laptop")
    header = "Basic " + b64encode(f"anything:{token}".encode()).decode()
    assert client.get("/api/me", HTTP_AUTHORIZATION=header).json()["username"] == "ada"


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer nh_no", "Basic a", "Basic é", "Token x"])
def test_a_missing_or_bad_key_is_a_401(client, admin, header):
    answer = client.get("/api/me", HTTP_AUTHORIZATION=header)
    assert (answer.status_code, answer["WWW-Authenticate"]) == (401, 'Bearer realm="notifyhub"')


def test_the_socket_acts_as_the_first_operator_unless_a_key_is_sent(client, member, operator):
    assert client.get("/api/me", **{ON_SOCKET: True}).json()["username"] == "olga"
    assert with_key(member).get("/api/me", **{ON_SOCKET: True}).json()["username"] == "mara"
    assert client.get("/api/me", headers={ON_SOCKET: "True"}).status_code == 401


def test_the_socket_needs_an_operator(client, admin):
    assert client.get("/api/me", **{ON_SOCKET: True}).status_code == 401


def test_a_sign_in_writes_only_with_its_csrf_token(admin):
    browser, change = signed_in(admin), {"time_zone": "Europe/Berlin"}
    assert browser.get("/api/me").status_code == 200
    assert browser.patch("/api/me", change).status_code == 403
    browser.cookies["csrftoken"] = token = "a" * 32
    assert browser.patch("/api/me", change, HTTP_X_CSRFTOKEN=token).json()["time_zone"] == "Europe/Berlin"


def test_an_expired_key_says_so(admin):
    client = with_key(admin)
    admin.keys.update(expires_at=timezone.now())
    assert refusal(client.get("/api/me")) == (401, "key_expired")


def test_a_key_is_shown_once_and_works_until_it_is_revoked(as_admin):
    made = as_admin.post(f"{API}/keys", {"name": "laptop"}).json()
    assert made["key"] not in as_admin.get(f"{API}/keys").text + as_admin.get(f"{API}/audit").text
    assert bearer(made["key"]).delete(f"{API}/keys/{made['id']}").status_code == 204
    assert bearer(made["key"]).get("/api/me").status_code == 401


def test_a_source_key_only_publishes_and_only_at_home(as_admin, stranger):
    source = bearer(as_admin.post(f"{API}/keys", {"name": "ci", "source": "ci"}).json()["key"])
    assert source.post(f"{API}/events", {"name": "build.failed"}).status_code == 202
    assert source.post("/api/workspaces/elsewhere/events", {"name": "build.failed"}).status_code == 404
    assert {source.get(path).status_code for path in ("/api/me", f"{API}/keys", f"{API}/events")} == {403}


def test_a_key_is_announced_once_in_its_last_week(admin):
    now = timezone.now()
    for name, days in [("soon", 6), ("later", 8)]:
        keys.create_personal_key(admin, admin, name, now + timedelta(days=days))
    keys.announce_expiring_keys(now)
    keys.announce_expiring_keys(now)
    assert [notice["data"]["name"] for notice in notices("security.api_key_expiring")] == ["soon"]


def test_ten_failures_lock_the_account_however_it_is_spelt_and_are_announced_once(rf, admin):
    passwords.choose(admin, PASSWORD)
    assert authenticate(rf.post("/"), username="ADA", password=PASSWORD) == admin
    for name in ["ada", "Ada@example.com"] * 6:
        authenticate(rf.post("/"), username=name, password="wrong")
    assert authenticate(rf.post("/"), username="ada", password=PASSWORD) is None
    assert [notice["data"]["failures"] for notice in notices("security.brute_force")] == [10]


def test_a_browser_left_signed_in_cannot_change_the_address_over_the_api(admin):
    answer = visitor(admin).patch("/api/me", {"email": "else@example.com"}, content_type="application/json")

    assert refusal(answer) == (403, "permission_denied")
