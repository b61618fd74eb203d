"""An address that a person types matches nothing until it is confirmed."""

import html
import re
from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.contrib.auth import authenticate
from django.test import Client

from apps.base.errors import Conflict
from apps.delivery.account_mail import send_account_mail
from apps.workspaces import addresses, invitations, passwords
from apps.workspaces.bootstrap import bootstrap
from apps.workspaces.models import Person
from apps.workspaces.settings_version import settings_changed
from tests.support.account_mail import mailed_link
from tests.support.accounts import PASSWORD, token_of, with_key
from tests.support.delivery import deliver
from tests.support.events import post
from tests.support.pages import visitor
from tests.support.people import API, add_member, client_of
from tests.support.rules import BREAKDOWN, add_rule, ledger, people

OLD, NEW = "mara@example.com", "cfo@example.com"


@pytest.fixture(autouse=True)
def mara(member, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    passwords.store(member, PASSWORD)
    return member


@pytest.fixture
def finds(as_admin):
    """Whether a personal event to this name is accepted."""
    return lambda name: as_admin.post(f"{API}/events", {"name": "pay.slip", "to": name}).status_code == 202


@pytest.fixture
def link(mara, mailbox):
    """Mara has typed the new address, and this is the link that it was sent."""
    addresses.change_address(mara, NEW)
    return mailed_link(mailbox)


def stored(person):
    return Person.objects.get(pk=person.pk)


def by_page(person):
    details = {"save": "details", "email": NEW, "time_zone": "UTC", "confirmation": PASSWORD}
    assert "is not confirmed yet" in visitor(person).post("/account", details, follow=True).text


def by_api(person):
    answer = with_key(person).patch("/api/me", {"email": f" {NEW} "}).json()
    assert (answer["email"], answer["pending_email"]) == (OLD, NEW)


def as_own_member(person):
    person.memberships.update(role="admin")
    by_browser = visitor(person).patch(f"{API}/members/mara", {"email": NEW}, content_type="application/json")
    assert by_browser.status_code == 403
    assert with_key(person).patch(f"{API}/members/mara", {"email": NEW}).json()["email"] == OLD


@pytest.mark.parametrize("type_it", [by_page, by_api, as_own_member])
def test_the_old_address_stands_until_the_link_is_posted(mara, mailbox, finds, client, type_it):
    type_it(mara)
    link = mailed_link(mailbox)
    assert [mail.recipients for mail in mailbox.messages] == [[NEW]]
    assert "Confirm only if that account is yours" in client.get(link).text
    assert (finds(OLD), finds(NEW)) == (True, False)

    assert all("Your address is confirmed" in client.post(link, follow=True).text for _ in range(2))
    assert (finds(OLD), finds(NEW.upper())) == (False, True)
    assert mara.memberships.get().workspace.audit.filter(action="account.update").count() == 1


def test_a_rules_email_for_an_outsider_does_not_land_with_whoever_typed_their_address(workspace, link):
    add_rule(workspace, recipients={"from_event": ["to"], "outsiders": True}, channels=["email"])

    assert ledger(post(workspace, BREAKDOWN, data={"to": NEW})) == [("email", NEW, "sending")]


def test_a_typed_address_serves_no_lookup_sign_in_reset_or_invitation(mara, link, mailbox, as_admin, rf):
    assert as_admin.get(f"{API}/members/{NEW}").status_code == 404
    assert authenticate(rf.post("/"), username=NEW, password=PASSWORD) is None
    passwords.request_reset(NEW)
    send_account_mail()
    assert len(mailbox.messages) == 1

    assert as_admin.post(f"{API}/members", {"username": NEW, "role": "admin"}).json()["username"] == NEW
    assert Client().post(link).status_code == 409
    assert "Another account has this address now" in visitor(mara).get("/account").text


def test_an_address_that_an_admin_gave_counts_at_once(workspace, admin, finds):
    invitations.invite(admin, workspace, "noor", "member", email=NEW)

    assert finds(NEW)


def test_a_username_that_is_an_address_follows_only_once_it_is_confirmed(workspace, mailbox, finds, client):
    noor = add_member(workspace, "noor@example.com", email="noor@example.com")
    addresses.change_address(noor, NEW)
    assert (stored(noor).username, finds(NEW)) == ("noor@example.com", False)

    client.post(mailed_link(mailbox))
    assert (stored(noor).username, finds("noor@example.com")) == (NEW, False)


def test_of_two_who_type_one_address_the_first_to_confirm_has_it(mara, admin, link, mailbox, client):
    addresses.change_address(admin, NEW.upper())

    assert [client.post(one).status_code for one in (mailed_link(mailbox), link)] == [302, 409]
    assert (stored(admin).email, stored(mara).email) == (NEW.upper(), OLD)


@pytest.mark.parametrize(
    "end_it",
    [
        lambda mara, **_: visitor(mara).post("/account/address/withdraw"),
        lambda mara, **_: client_of(mara).patch("/api/me", {"pending_email": None}),
        lambda mara, **_: addresses.change_address(mara, "else@example.com"),
        lambda mara, operator, **_: passwords.issue_temporary_password(operator, mara),
        lambda mara, **_: passwords.reset_password(
            token_of(passwords.reset_link(stored(mara))), "taken back now"
        ),
        lambda clock, **_: clock.shift(timedelta(hours=25)),
    ],
    ids=["cancelled", "withdrawn by API", "replaced", "temporary password", "reset", "expired"],
)
def test_a_link_dies(mara, link, operator, time_machine, client, end_it):
    time_machine.move_to(addresses.pending_of(mara).created_at)
    end_it(mara=mara, operator=operator, clock=time_machine)

    assert (client.post(link).status_code, stored(mara).email) == (404, OLD)


def test_a_used_link_cannot_bring_a_removed_address_back(mara, link, client):
    client.post(link)
    addresses.change_address(mara, "")

    assert (client.post(link).status_code, stored(mara).email) == (404, "")


def test_saving_the_rest_of_the_account_leaves_the_change_pending(mara, link, as_member):
    as_member.patch("/api/me", as_member.get("/api/me").json() | {"time_zone": "Asia/Tokyo"})

    assert (addresses.pending_of(mara).address, stored(mara).time_zone) == (NEW, "Asia/Tokyo")


def test_another_letter_case_needs_no_confirming(mara, mailbox):
    assert addresses.change_address(mara, OLD.upper()) is None
    assert stored(mara).email == OLD.upper()


def test_links_go_once_a_minute_and_five_times_an_hour(mara, link, mailbox, time_machine):
    time_machine.move_to(mara.mails.get().created_at + timedelta(seconds=1))
    browser = visitor(mara)
    for _ in range(5):
        browser.post("/account/address/resend")
        time_machine.shift(timedelta(seconds=61))
        send_account_mail()
    assert len(mailbox.messages) == 5
    assert "5 links an hour" in browser.post("/account/address/resend", follow=True).text
    with pytest.raises(Conflict):
        addresses.change_address(mara, "else@example.com")

    time_machine.shift(timedelta(hours=1))
    addresses.resend(mara)
    assert Client().post(mailed_link(mailbox)).status_code == 302


def test_bootstrap_trusts_an_address_only_if_the_accounts_holder_confirmed_it(mara, link, mailbox, client):
    client.post(link)
    with pytest.raises(Conflict):
        bootstrap(NEW, "home")

    addresses.change_address(mara, "else@example.com")
    visitor(mara).post(mailed_link(mailbox))
    assert bootstrap("else@example.com", "home").username == "mara"


def test_without_smtp_an_operator_confirms_and_nobody_else(mara, operator, admin, as_admin, finds):
    path = f"/addresses/{addresses.change_address(mara, NEW).pk}/confirm"
    assert "an operator confirms it" in visitor(mara).get("/account").text
    assert visitor(admin).post(f"/settings/acme{path}").status_code == 403
    assert as_admin.get("/api/pending-addresses").status_code == 403
    assert NEW in visitor(operator).get("/settings/global/addresses").text
    assert not finds(NEW)

    visitor(operator).post(f"/settings/global{path}")
    assert finds(NEW)
    assert operator.memberships.get().workspace.audit.get(action="account.confirm_address").who == "olga"


def test_an_operator_confirms_only_the_address_that_they_saw(mara, as_operator):
    addresses.change_address(mara, "harmless@example.com")
    [seen] = as_operator.get("/api/pending-addresses").json()["results"]
    addresses.change_address(mara, NEW)

    assert as_operator.post(f"/api/pending-addresses/{seen['id']}/confirm").status_code == 404
    [seen] = as_operator.get("/api/pending-addresses").json()["results"]
    assert as_operator.post(f"/api/pending-addresses/{seen['id']}/confirm").status_code == 204
    assert stored(mara).email == NEW


def test_with_smtp_an_operator_cannot_confirm(mara, link, as_operator):
    answer = as_operator.post(f"/api/pending-addresses/{addresses.pending_of(mara).pk}/confirm")

    assert (answer.status_code, stored(mara).email) == (409, OLD)


def upgrade(workspace):
    migration = import_module("apps.workspaces.migrations.0004_unconfirm_typed_addresses")
    migration.unconfirm_typed_addresses(apps, None)
    settings_changed(workspace)


@pytest.fixture(params=["mara", NEW], ids=["a plain username", "the address as username"])
def typed_before(request, mara, workspace):
    """Mara typed the new address while that took effect at once, and the installation was upgraded since."""
    Person.objects.filter(pk=mara.pk).update(username=request.param, email=NEW, address_unproven=True)
    changes = {"email": {"from": OLD, "to": NEW}}
    workspace.audit.create(who="mara", action="account.update", target=request.param, changes=changes)
    upgrade(workspace)
    return stored(mara)


def test_an_address_typed_before_the_upgrade_gets_mail_and_signs_in_but_matches_nothing(
    typed_before, workspace, mailbox, finds, as_admin, rf
):
    assert (finds(NEW), finds(OLD), finds(typed_before.username)) == (False, False, True)
    assert as_admin.get(f"{API}/members/{typed_before.username}").json()["email_confirmed"] is False
    assert authenticate(rf.post("/"), username=NEW, password=PASSWORD) == typed_before
    assert "confirm that address" in visitor(typed_before).get("/", follow=True).text
    send_account_mail()
    assert not mailbox.messages

    add_rule(workspace, recipients=people(typed_before), channels=["email"])
    post(workspace, BREAKDOWN)
    deliver()
    assert [mail.recipients for mail in mailbox.messages] == [[NEW]]
    assert as_admin.post(f"{API}/members", {"username": NEW, "role": "member"}).json()["active"] is True
    assert authenticate(rf.post("/"), username=NEW, password=PASSWORD) == typed_before


def test_a_link_confirms_an_address_typed_before_the_upgrade(typed_before, mailbox, finds):
    browser = visitor(typed_before)
    addresses.change_address(typed_before, "a-slip@example.com")
    browser.post("/account/address/withdraw")
    browser.post("/account/address/resend")
    browser.post(mailed_link(mailbox))

    assert (finds(NEW), stored(typed_before).unconfirmed_email) == (True, "")


def test_a_reset_confirms_an_address_typed_before_the_upgrade(typed_before, mailbox, finds):
    passwords.request_reset(NEW)
    passwords.reset_password(token_of(mailed_link(mailbox)), "another good phrase")

    assert (finds(NEW), addresses.pending_of(typed_before)) == (True, None)


def test_the_upgrade_leaves_invited_people_alone_and_finds_a_change_that_left_no_entry(
    workspace, admin, finds
):
    invitations.invite(admin, workspace, "noor", "member", email="noor@example.com")
    invitations.invite(admin, workspace, "Zoe@example.com", "member")
    add_member(workspace, NEW, email=NEW, address_unproven=True)
    upgrade(workspace)

    assert [finds(one) for one in ("noor@example.com", "zoe@example.com", NEW)] == [True, True, False]


def type_as_before(person, *typed):
    """Change the address as the first release did: at once, with an entry in each workspace's audit log."""
    for address in typed:
        changes = {"email": {"from": person.email, "to": address}}
        person.username = address if "@" in person.username else person.username
        person.email, person.address_unproven = address, True
        person.save()
        for member in person.memberships.all():
            member.workspace.audit.create(action="account.update", target=person.username, changes=changes)


@pytest.mark.parametrize("username", ["noor", "noor@example.com"])
@pytest.mark.parametrize(("last", "counts"), [("Noor@example.com", True), (NEW, False)])
def test_the_upgrade_leaves_alone_only_the_address_that_the_person_was_given(
    workspace, admin, finds, username, last, counts
):
    invitations.invite(admin, workspace, username, "member", email="noor@example.com")
    type_as_before(Person.objects.get(username=username), NEW, "a-slip@example.com", last)
    upgrade(workspace)

    assert finds(last) is counts


def test_the_upgrade_leaves_alone_someone_who_was_given_an_address_that_another_once_typed(
    workspace, admin, finds
):
    type_as_before(add_member(workspace, "yan@example.com", email="yan@example.com"), NEW, "y@example.com")
    invitations.invite(admin, workspace, NEW, "member")
    upgrade(workspace)

    assert (finds(NEW), finds("y@example.com")) == (True, False)


def test_the_upgrade_leaves_an_operators_own_address_alone(workspace, finds):
    bootstrap("admin@localhost", workspace.slug)
    type_as_before(Person.objects.get(username="admin@localhost"), NEW)
    upgrade(workspace)

    assert finds(NEW)
    assert Person.objects.get(email=NEW).username == NEW


def test_a_tab_from_before_the_confirmation_does_not_claim_the_old_address_back(mara, link, client):
    tab = visitor(mara)
    drawn = html.unescape(re.search(r'name="drawn" value="([^"]*)"', tab.get("/account").text)[1])
    client.post(link)
    tab.post("/account", {"save": "details", "email": OLD, "time_zone": "Asia/Tokyo", "drawn": drawn})

    assert (stored(mara).email, stored(mara).time_zone, addresses.pending_of(mara)) == (
        NEW,
        "Asia/Tokyo",
        None,
    )
