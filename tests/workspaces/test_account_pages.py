"""Getting in, and looking after one's own account."""

import re

import pytest
from django.contrib.sessions.models import Session
from django.db import connection
from django.template.loader import render_to_string
from django.test import Client
from django.test.utils import CaptureQueriesContext

from apps.workspaces import addresses, bootstrap, invitations, keys, passwords
from apps.workspaces.models import Person
from tests.support.account_mail import mailed_link
from tests.support.accounts import PASSWORD, bearer, token_of
from tests.support.pages import queries_for, visitor

NEW = "another good phrase"


@pytest.fixture(autouse=True)
def quick_hashes(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture
def mara(member):
    passwords.store(member, PASSWORD)
    return member


def sign_in(client, username="mara", password=PASSWORD, **query):
    return client.post("/login", {"username": username, "password": password}, query_params=query)


def is_in(client):
    return client.get("/account").status_code == 200


def marked(answer):
    return re.findall(r'name="(\w+)"[^>]*aria-invalid="true"', answer.text)


def invitation(admin, workspace, username):
    return f"/invitations/{token_of(invitations.invite(admin, workspace, username, 'member').invitation_url)}"


@pytest.mark.parametrize("name", ["mara", " MARA ", "Mara@Example.com"])
def test_either_name_signs_in_and_only_a_post_signs_out(client, mara, name):
    assert sign_in(client, name, next="/inbox?q=a").url == "/inbox?q=a"
    assert (client.get("/logout").status_code, is_in(client)) == (405, True)
    assert (client.post("/logout").url, is_in(client)) == ("/login", False)


@pytest.mark.parametrize("wanted", ["//example.com", "/\\example.com", "https://example.com", "javascript:1"])
def test_signing_in_never_leads_to_another_site(client, mara, wanted):
    assert sign_in(client, next=wanted).url == "/"


@pytest.mark.parametrize("name", ["mara", "nobody"])
def test_a_lock_out_is_said_plainly_whether_or_not_the_account_exists(client, mara, name):
    for _ in range(9):
        assert "password is wrong" in sign_in(client, name, "guess").text
    for password in ("guess", PASSWORD):
        answer = sign_in(client, name, password)
        assert (answer.status_code, "locked for 15 minutes" in answer.text) == (429, True)
    assert not is_in(client)


@pytest.mark.parametrize(("name", "slug"), [("North Depot", "north-depot"), ("東京", "main")])
def test_setting_up_survives_mistakes_and_an_unknown_zone_and_then_closes(client, db, name, slug):
    link = f"/setup/{token_of(bootstrap.first_owner_link())}"
    typed = {"email": "noor@example.com", "password": PASSWORD, "name": name, "time_zone": "Etc/Unknown"}
    assert client.get(link)["Referrer-Policy"] == "strict-origin"
    assert marked(client.post(link, typed | {"password": "short"})) == ["password"]
    assert marked(client.post(link, typed | {"name": "Global"})) == ["name"]
    assert client.post(link, typed).url == f"/?workspace={slug}"
    assert (is_in(client), Person.objects.get().time_zone, client.get(link).status_code) == (True, "UTC", 404)


def test_a_new_person_joins_by_setting_a_password(client, admin, workspace):
    link = invitation(admin, workspace, "noor")
    assert marked(client.post(link, {"password": "password"})) == ["password"]
    assert client.post(link, {"password": PASSWORD}).url == "/?workspace=acme"
    assert (is_in(client), client.get(link).status_code) == (True, 404)


def test_an_existing_account_joins_only_by_its_own_button(client, admin, workspace, stranger):
    link = invitation(admin, workspace, "ivo")
    assert "Sign in to join" in client.post(link, {"password": PASSWORD}).text
    assert visitor(admin).post(link).status_code == 403
    assert visitor(stranger).get(link).status_code == 200
    assert not workspace.members.filter(person=stranger).exists()
    assert visitor(stranger).post(link).url == "/?workspace=acme"
    assert workspace.members.filter(person=stranger).exists()


def test_a_reset_answers_alike_and_does_the_same_work_for_any_name(client, mara, mailbox):
    def ask(name):
        with CaptureQueriesContext(connection) as queries:
            assert "a link is on its way" in client.post("/reset", {"username": name}, follow=True).text
        return len(queries)

    ask("someone")
    assert ask("nobody") == ask("mara")
    link = mailed_link(mailbox)
    assert client.get(link)["Referrer-Policy"] == "strict-origin"
    assert client.post(link, {"password": NEW}).url == "/"
    assert (is_in(client), client.get(link).status_code) == (True, 404)


def test_without_email_the_reset_page_says_whom_to_ask(client, db, settings):
    settings.EMAIL = None
    assert "Ask an operator" in client.post("/reset", {"username": "mara"}).text


def test_a_temporary_password_must_be_replaced_first(client, operator, member):
    temporary = passwords.issue_temporary_password(operator, member)
    sign_in(client, password=temporary)
    page = client.get("/account").url
    assert marked(client.post(page, {"current": temporary, "password": temporary})) == ["password"]
    assert client.post(page, {"current": temporary, "password": NEW}).url == "/"
    assert is_in(client)


def test_a_new_password_signs_out_only_the_other_browsers(mara):
    here, there = visitor(mara), visitor(mara)
    change = {"save": "password", "current": PASSWORD, "password": NEW}
    assert marked(here.post("/account", change | {"current": "guess"})) == ["current"]
    here.post("/account", change)
    assert (is_in(here), is_in(there)) == (True, False)


def test_details_are_saved_whole_or_not_at_all(admin, member, mara):
    details = {
        "save": "details",
        "email": "ADA@example.com",
        "time_zone": "Asia/Tokyo",
        "confirmation": PASSWORD,
    }
    refused = visitor(member).post("/account", details)
    assert (marked(refused), 'value="ADA@example.com"' in refused.text) == (["email"], True)
    assert Person.objects.get(pk=member.pk).time_zone == "UTC"
    visitor(member).post("/account", details | {"email": "m@example.com"})
    member.refresh_from_db()
    assert (addresses.pending_of(member).address, member.time_zone) == ("m@example.com", "Asia/Tokyo")


@pytest.mark.parametrize("typed", ["", "guess"])
def test_a_new_address_needs_the_password_and_a_new_zone_does_not(mara, typed):
    client, address = visitor(mara), mara.email
    details = {"save": "details", "email": "m@example.com", "time_zone": "Asia/Tokyo", "confirmation": typed}
    refused = client.post("/account", details)
    assert (marked(refused), 'value="m@example.com"' in refused.text) == (["confirmation"], True)
    assert Person.objects.get(pk=mara.pk).email == address
    client.post("/account", details | {"email": address})
    assert Person.objects.get(pk=mara.pk).time_zone == "Asia/Tokyo"


def test_a_key_is_shown_once_never_stored_in_clear_and_revoked_by_its_person_alone(admin, member, stranger):
    client = visitor(member)
    client.post("/account", {"save": "key", "name": "Laptop", "days": "30"})
    waiting = str(Session.objects.get().get_decoded())
    token = re.search(r"<pre>(nh_.+?)<", client.get("/account").text)[1]
    assert token not in waiting + client.get("/account").text
    key = member.keys.get()
    assert round((key.expires_at - key.created_at).total_seconds() / 86400) == 30
    revoke = f"/account/keys/{key.pk}/revoke"
    assert [visitor(other).post(revoke).status_code for other in (admin, stranger)] == [404, 404]
    assert bearer(token).get("/api/me").status_code == 200
    client.post(revoke)
    assert bearer(token).get("/api/me").status_code == 401


@pytest.mark.slow
def test_more_keys_take_no_more_queries(member):
    client, counts = visitor(member), set()
    for name in "abc":
        keys.create_personal_key(member, member, name)
        counts.add(queries_for(client, "/account"))
    assert len(counts) == 1


@pytest.mark.parametrize("path", ["/setup/é", "/invitations/é", "/reset/é", "/reset/²-x", "/nowhere"])
def test_a_mangled_link_gets_a_page_that_leads_on(member, path):
    answer = visitor(member).get(path)
    assert (answer.status_code, "Go to Home" in answer.text) == (404, True)


def test_a_stale_form_is_told_to_reload(db):
    answer = sign_in(Client(enforce_csrf_checks=True))
    assert (answer.status_code, "reload the page" in answer.text) == (403, True)


@pytest.mark.parametrize("status", [400, 403, 500])
def test_an_error_page_needs_neither_a_request_nor_the_database(status):
    assert "Go to Home" in render_to_string(f"{status}.html")
