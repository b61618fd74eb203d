"""The page behind a mail's link, and the answer to a push notification's button."""

import pytest
from django.core import signing
from django.test import Client

from apps.alerts import services
from apps.alerts.acknowledge_links import acknowledge_url
from tests.support.alerts import RESOLVED, add_paging_rule, fire, state_of
from tests.support.events import post
from tests.support.people import add_member

pytestmark = pytest.mark.usefixtures("clock")

BUTTON = "Acknowledge as mara"


@pytest.fixture
def alert(workspace, admin, member):
    add_paging_rule(workspace, [member], [admin])
    return fire(workspace)


@pytest.fixture
def link(alert, member):
    return acknowledge_url(alert.pk, member.pk)


@pytest.fixture
def anyone():
    return Client(enforce_csrf_checks=True)


def press_on_a_notification(link):
    answer = Client(enforce_csrf_checks=True).post(link, headers={"Accept": "application/json"})
    return answer.status_code, answer.content and answer.json()["detail"]


def test_after_a_resolve_the_page_says_resolved(anyone, link, workspace, after):
    after(minutes=2)
    post(workspace, RESOLVED, subject="db-1")
    for page in (anyone.get(link).text, anyone.post(link).text):
        assert "It was resolved at" in page
        assert "after 2\xa0minutes" in page
        assert "already acknowledged" not in page
        assert BUTTON not in page
    assert press_on_a_notification(link) == (409, "This is already over. It lasted 2 minutes.")


def test_the_page_names_who_resolved_it_by_hand(anyone, link, alert, admin):
    services.resolve(admin.memberships.get(), alert.pk)
    assert "ada resolved it by hand" in anyone.get(link).text


def test_the_page_names_someone_who_was_first_and_leaves_the_alert_with_them(anyone, link, alert, admin):
    services.acknowledge(admin.memberships.get(), alert.pk)
    for page in (anyone.get(link).text, anyone.post(link).text):
        assert "ada has it" in page
        assert BUTTON not in page
    assert press_on_a_notification(link) == (409, "ada has this alert.")
    assert state_of(alert) == ("acknowledged", "ada")


def test_the_link_works_again_once_the_alert_is_given_back(anyone, link, alert, member):
    assert press_on_a_notification(link) == press_on_a_notification(link) == (204, b"")
    assert "You have had this alert since" in anyone.get(link).text
    services.give_back(member.memberships.get(), alert.pk)
    assert BUTTON in anyone.get(link).text


def test_a_link_with_any_character_changed_is_refused(anyone, link):
    start, _, token = link.rpartition("/")
    changed = [
        f"{token[:at]}{'B' if token[at] == 'A' else 'A'}{token[at + 1 :]}" for at in (0, 10, len(token) - 1)
    ]
    assert {anyone.post(f"{start}/{one}").status_code for one in (*changed, f"0{token}", "z" * 5000)} == {404}


def test_links_in_old_mail_and_links_from_a_former_secret_key_still_work(
    anyone, alert, member, link, settings
):
    signed_json = signing.Signer(salt="acknowledge").sign_object([str(alert.pk), member.pk])
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = "a new key", [settings.SECRET_KEY]
    assert [anyone.get(one).status_code for one in (link, f"/acknowledge/{signed_json}")] == [200, 200]


def test_the_link_stops_working_for_someone_who_may_no_longer_see_the_alert(anyone, workspace, admin):
    former = add_member(workspace, "finn", role="admin")
    alert = fire(workspace)
    link = acknowledge_url(alert.pk, former.pk)
    assert anyone.get(link).status_code == 200

    former.memberships.update(role="member")

    assert (anyone.get(link).status_code, anyone.post(link).status_code) == (404, 404)
    assert press_on_a_notification(link)[0] == 404
    assert state_of(alert) == ("open", None)
