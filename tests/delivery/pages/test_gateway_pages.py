import pytest

from apps.delivery.models import Contact, Gateway
from apps.delivery.pages.providers import NTFY
from tests.support.forms import form_at
from tests.support.pages import visitor
from tests.support.phone import add_gateway, add_phone, ntfy_at

GATEWAYS, TOKEN = "/settings/global/gateways", "tk_s3cretT0ken"


@pytest.fixture
def olga(operator):
    return visitor(operator)


@pytest.fixture
def gateway(db):
    return add_gateway(NTFY.write({"server": "ntfy.example.com", "token": TOKEN}))


def edit(client, gateway, query="", **values):
    answer = form_at(client, f"{GATEWAYS}/{gateway.pk}{query}", "name").filled(**values).send(client)
    gateway.refresh_from_db()
    return answer


@pytest.mark.slow
def test_a_refused_gateway_marks_its_detail_and_shows_no_secret(olga):
    form = form_at(olga, f"{GATEWAYS}/new", "server").filled(token=TOKEN)
    refused = form.filled(server="https://ntfy.example.com/ops").send(olga)
    assert list(refused.context["form"].errors) == ["server"]
    assert "Type the “Access token” again" in refused.text
    assert TOKEN not in refused.text

    form.send(olga)
    assert Gateway.objects.get().url == f"ntfys://ntfy.sh/{{address}}?mode=private&image=no&token={TOKEN}"


@pytest.mark.slow
def test_a_secret_is_kept_unless_it_is_typed_or_removed(olga, gateway):
    assert TOKEN not in olga.get(f"{GATEWAYS}/{gateway.pk}").text + olga.get(GATEWAYS).text
    for query in ("", "?kind=other"):
        assert edit(olga, gateway, query, name=f"Pager{query}").status_code == 302
        assert gateway.url.endswith(TOKEN)
    edit(olga, gateway, token="tk_new")
    assert gateway.url.endswith("=tk_new")
    edit(olga, gateway, remove_token=True)
    assert gateway.url.endswith("token=")


def test_a_stored_token_does_not_follow_to_another_server(olga, gateway):
    assert list(edit(olga, gateway, server="other.example.com").context["form"].errors) == ["token"]
    assert "other" not in gateway.url


def test_no_part_of_a_url_that_was_typed_whole_is_shown(olga):
    gateway = add_gateway("ntfys://hidden.example.com/{address}")
    paths = (
        GATEWAYS,
        f"{GATEWAYS}/{gateway.pk}",
        f"{GATEWAYS}/{gateway.pk}?kind=ntfy",
        "/preferences/phones/new",
    )
    assert not any("hidden.example" in olga.get(path).text for path in paths)


def test_operators_are_warned_of_links_that_no_phone_can_open(olga, gateway, settings):
    for url, warned in (("http://localhost:8000", True), ("http://hub.example.com", False)):
        settings.NOTIFYHUB_URL = url
        assert ("a phone cannot open" in olga.get(f"{GATEWAYS}/{gateway.pk}").text) == warned


def test_a_test_says_what_the_service_answered(olga, receiver):
    form = form_at(olga, f"{GATEWAYS}/{add_gateway(ntfy_at(receiver)).pk}/test", "address").filled(
        address="ops"
    )
    receiver.answer(403)
    assert "could not be sent" in form.send(olga).text
    assert "took the test page" in olga.get(form.send(olga).url).text
    assert [one.json["topic"] for one in receiver.requests] == ["ops", "ops"]


def test_deleting_names_those_who_are_left_with_no_phone(olga, gateway, admin, member):
    for person in (admin, member):
        add_phone(person, gateway)
    add_phone(admin, add_gateway(gateway.url, "spare"))
    Contact.objects.create(person=admin, gateway=gateway, address="waiting")
    assert "2, and 1 not yet confirmed" in olga.get(GATEWAYS).text
    question = "This removes 2 phones, and cannot be undone. That leaves mara with no phone to page."
    assert question in olga.get(f"{GATEWAYS}/{gateway.pk}").text
