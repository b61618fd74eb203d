"""Each service of the short list, from the operator's details to the request that Apprise's plugin makes."""

import html
import re
from base64 import b64encode
from urllib.parse import parse_qsl
from xml.etree import ElementTree

import pytest

from apps.alerts.acknowledge_links import acknowledge_url
from apps.base.errors import Invalid
from apps.delivery import contacts
from apps.delivery.pages.providers import NTFY, OTHER, PROVIDERS, made_by, public_details
from tests.support.alerts import FIRING, fire
from tests.support.delivery import deliver
from tests.support.phone import add_gateway
from tests.support.rules import add_rule, people

ACCOUNT, TOKEN, USER_KEY = f"AC{'0a' * 16}", "Tk" * 16, "uK7" * 10
TWILIO = {"account": ACCOUNT, "token": TOKEN, "number": "+1 (202) 555-0100"}
# By kind, what an operator types and what a member types.
TYPED = {
    "ntfy": ({"server": "HTTPS://ntfy.example.com:8443/", "token": f"tk_{TOKEN}"}, "mara-42"),
    "telegram": ({"bot": "@bot_of_acme_bot", "token": f"123456:{TOKEN}-_"}, " 4711 "),
    "pushover": ({"token": TOKEN[:30]}, USER_KEY),
    "twilio-sms": (TWILIO, "+49 151 2345678"),
    "twilio-call": (TWILIO, "0049 151 2345678"),
}


def gateway_of(kind):
    return add_gateway(PROVIDERS[kind].write(TYPED[kind][0]))


def fields_of(request):
    return request.json if request.body.startswith(b"{") else dict(parse_qsl(request.body.decode()))


def code_in(request):
    fields = fields_of(request)
    text = next(fields[name] for name in ("message", "text", "Body", "Twiml") if name in fields)
    return re.search(r"\d(?:(?:, )?\d){5}", text)[0].replace(",", "")


@pytest.fixture
def page(workspace, member, caught):
    """Confirms a phone by the code that it got, and pages it. Gives the request, its fields and the link."""

    def page(kind, **event):
        contact = contacts.add_contact(member, gateway_of(kind), TYPED[kind][1])
        contacts.confirm_contact(member, contact, code_in(caught.requests[0]))
        add_rule(workspace, event=FIRING, channels=["phone"], recipients=people(member))
        alert = fire(workspace, level="urgent", **event)
        deliver()
        _, request = caught.requests
        return request, fields_of(request), acknowledge_url(alert.pk, member.pk)

    return page


def test_ntfy_gets_the_token_and_no_logo_to_fetch(page):
    request, fields, _ = page("ntfy")
    assert (fields["topic"], request.headers["Authorization"]) == ("mara-42", f"Bearer tk_{TOKEN}")
    assert "X-Icon" not in request.headers


def test_telegram_rings_the_chat_and_shows_the_events_text_as_text(page):
    request, fields, link = page("telegram", title="<b>Disk</b> & more", body="<" * 5000)
    assert request.path == f"/bot123456:{TOKEN}-_/sendMessage"
    assert (fields["chat_id"], fields["disable_notification"]) == (4711, False)
    assert "&lt;b&gt;Disk&lt;/b&gt; &amp; more" in fields["text"]
    assert html.unescape(fields["text"]).endswith(link)


def test_pushover_gets_an_emergency_for_the_persons_key(page):
    _, fields, link = page("pushover")
    assert (fields["user"], fields["token"], fields["url"]) == (USER_KEY, TOKEN[:30], link)
    # Pushover refuses an emergency message that lacks these two.
    assert (fields["priority"], int(fields["retry"]) >= 30, int(fields["expire"]) > 0) == ("2", True, True)


def test_an_sms_keeps_its_whole_link_however_long_the_event_is(page):
    request, fields, link = page("twilio-sms", body="Very long. " * 100)
    assert request.path == f"/2010-04-01/Accounts/{ACCOUNT}/Messages.json"
    assert request.headers["Authorization"] == f"Basic {b64encode(f'{ACCOUNT}:{TOKEN}'.encode()).decode()}"
    assert (fields["From"], fields["To"]) == ("+12025550100", "+491512345678")
    assert re.fullmatch(rf"Disk is full\n.*\s{re.escape(link)}", fields["Body"], re.DOTALL)
    assert len(fields["Body"]) <= 160


def test_a_call_reads_the_event_aloud_and_takes_no_orders_from_it(page):
    title = "</Say><Dial>+12025550178</Dial><Say>"
    request, fields, _ = page("twilio-call", title=title)
    assert request.path == f"/2010-04-01/Accounts/{ACCOUNT}/Calls.json"
    assert (fields["From"], fields["To"]) == ("+12025550100", "+491512345678")
    call = ElementTree.fromstring(fields["Twiml"])
    assert [step.tag for step in call.iter()] == ["Response", "Pause", "Say"]
    assert title in call.findtext("Say")


@pytest.mark.parametrize("kind", TYPED)
def test_an_address_with_a_second_target_or_an_option_is_refused_and_nothing_is_sent(kind, member, caught):
    gateway, address = gateway_of(kind), TYPED[kind][1].strip()
    for more in ("/12025550178", "@example.com", "?to=12025550178", ",12025550178", "\n12025550178"):
        with pytest.raises(Invalid):
            contacts.add_contact(member, gateway, address + more)
    assert caught.requests == []


@pytest.mark.parametrize("kind", TYPED)
def test_a_url_gives_back_its_details_and_shows_no_secret(kind):
    url = PROVIDERS[kind].write(TYPED[kind][0])
    assert made_by(url).write(made_by(url).read(url)) == url
    assert made_by(url).kind == kind
    assert TOKEN[:30] not in str(public_details(url))
    assert (made_by(f"{url}&x=1"), public_details(f"{url}&x=1")) == (OTHER, {})


@pytest.mark.parametrize("kind", TYPED)
def test_no_detail_can_add_to_the_url(kind):
    typed = TYPED[kind][0]
    for name, value in typed.items():
        for more in ("/x", "@x", "?x", "&x", "#x", "%2Fx", "\nx", "{address}", "$token", "ë"):
            with pytest.raises(Invalid) as refusal:
                PROVIDERS[kind].write(typed | {name: value + more})
            assert refusal.value.problem.attr == name


@pytest.mark.parametrize(
    ("typed", "shown"),
    [("ntfy.sh", "https://ntfy.sh"), ("http://[::1]:81/", "http://[::1]:81"), ("http://my_ntfy",) * 2],
)
def test_an_ntfy_server_is_read_as_people_type_it(typed, shown):
    assert public_details(NTFY.write({"server": typed})) == {"server": shown}


@pytest.mark.parametrize("typed", ["ftp://example.com", "example.com:99999", "me:pw@example.com", "http://["])
def test_what_is_no_ntfy_server_is_refused(typed):
    with pytest.raises(Invalid):
        NTFY.write({"server": typed})
