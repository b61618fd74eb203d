"""What a gateway's service is given."""

import json
from dataclasses import replace
from urllib.parse import parse_qsl, urlsplit
from uuid import uuid4
from xml.etree import ElementTree

import pytest

from apps.alerts.acknowledge_links import acknowledge_url
from apps.delivery.answers import Failed, TryAgain
from apps.delivery.message import Phone
from apps.delivery.models import Channel, Gateway
from apps.events.levels import Level
from tests.support.sending import attempt, message_of

NUMBER = "+12025550143"
SMS = f"twilio://AC{'a' * 32}:{'b' * 32}@15550001111/{{address}}"
CALL = f"{SMS}?method=call"


def send(url, address, message):
    return attempt(Channel(kind="phone"), replace(message, phone=Phone(Gateway(pk=1, url=url), address)))


def page(**fields):
    return replace(message_of(**fields), acknowledge_url=acknowledge_url(uuid4(), 123_456))


def form_of(receiver):
    return dict(parse_qsl(receiver.requests[-1].body.decode()))


def test_an_sms_loses_the_end_of_its_text_and_never_its_link(caught, settings):
    settings.NOTIFYHUB_URL = "https://notifyhub.example.com"
    message = page(title="The disk of db-1 in Frankfurt is 98% full and still filling", body="x" * 500)

    send(SMS, NUMBER, message)

    title, body, link = form_of(caught)["Body"].split("\n")
    assert (title, body[-4:], link) == (message.event.title, "x...", message.acknowledge_url)
    assert len(form_of(caught)["Body"]) == 160


def test_a_link_that_is_too_long_for_an_sms_goes_whole_with_the_start_of_the_title(caught, settings):
    settings.NOTIFYHUB_URL = f"https://{'hub.' * 40}example.com"
    send(SMS, NUMBER, message := page())
    assert form_of(caught)["Body"] == f"Van 7 is late\n{message.acknowledge_url}"


def test_a_page_to_a_chat_pings_nobody_else(caught):
    send("mmost://chat.example.com/3ccdd113474722377935511fc85d3dd4?to={address}", "mara", page(title="@all"))
    assert "@\u2060all" in caught.requests[0].json["text"]


def test_a_call_speaks_the_text_as_text_and_reads_no_link(caught):
    send(CALL, NUMBER, page(title="<Dial>911</Dial> & more", body="See https://example.com/a?b=c\x1b now."))
    _, say = ElementTree.fromstring(form_of(caught)["Twiml"])
    assert (say.text, len(say)) == ("This is notify hub. <Dial>911</Dial> & more. See now.", 0)


def test_a_call_spells_out_a_code_and_repeats_it(caught):
    send(CALL, NUMBER, replace(message_of(), code="042719"))
    assert '<Say loop="3">Your notify hub code is: 0, 4, 2, 7, 1, 9.</Say>' in form_of(caught)["Twiml"]


@pytest.mark.parametrize(
    ("message", "priority"),
    [
        (message_of(), "-1"),
        (message_of(level=Level.URGENT), "2"),
        (replace(message_of(), step=1), "2"),
        (message_of(level=Level.URGENT, is_resolve=True), "-1"),
    ],
    ids=["ordinary", "urgent", "escalation", "resolve"],
)
def test_what_is_urgent_has_the_top_priority_and_the_rest_the_gateways_own(caught, message, priority):
    send(f"pover://{{address}}@{'t' * 30}?priority=moderate", "u" * 30, message)
    assert form_of(caught)["priority"] == priority


def test_the_top_priority_of_another_service_is_found_too(caught):
    send("bark://bark.example.com/{address}", "device1", message_of(level=Level.URGENT))
    assert caught.requests[0].json["level"] == "critical"


@pytest.mark.parametrize(("code", "verdict"), [(21211, Failed), (20429, TryAgain), (20503, TryAgain)])
def test_twilios_own_codes_decide_whether_to_try_again_and_its_answer_hides_the_number(caught, code, verdict):
    caught.answer(400, f'{{"code": {code}, "message": "No luck with {NUMBER}"}}')
    answer = send(SMS, NUMBER, message_of())
    assert type(answer) is verdict
    assert "No luck with [hidden]" in answer.detail


def test_an_answer_that_quotes_the_page_does_not_give_its_link_away(caught):
    caught.answer(400, lambda request: json.dumps({"error": f"Cannot show {request.json['message']}"}))
    answer = send("ntfy://ntfy.example.com/{address}", "mara", page())
    assert "/acknowledge/[hidden]" in answer.detail


@pytest.mark.parametrize("scheme", ["json", "form", "xml"])
def test_a_server_of_ones_own_gets_the_option_to_in_its_query(caught, scheme):
    send(f"{scheme}://sms.example.com/send?-key=k&to={{address}}", NUMBER, message_of())
    assert parse_qsl(urlsplit(caught.requests[0].path).query) == [("key", "k"), ("to", NUMBER)]


def test_a_number_that_the_service_would_drop_is_not_sent_to_the_gateways_own(caught):
    assert isinstance(send(SMS, "+6834002", message_of()), Failed)
    assert caught.requests == []
