"""The tests that every kind of channel passes.

A new kind joins them by what it declares: a `url` setting brings the tests of HTTP, and `by_mail` those of
SMTP. The first tests below say what to do if that is not enough.
"""

import json
import socket
from base64 import b64encode
from datetime import UTC, datetime
from pkgutil import iter_modules
from urllib.parse import quote, unquote_plus

import pytest
import time_machine

from apps.delivery import senders
from apps.delivery.answers import Delivered, Failed, Gone, Refused, TryAgain
from apps.delivery.guard import Outbound
from apps.delivery.kinds import SETTINGS, all_kinds, kind_named, team_kinds
from apps.delivery.models import Channel
from apps.events.planning import PHONE, PUSH
from tests.support.pages import visitor
from tests.support.receivers import free_port
from tests.support.sending import READER, attempt, message_of, unsaved_channel

SENDING = [kind for kind in all_kinds() if kind_named(kind).send]
TOKEN = "Zq81xT0kenV4lue"
WITH_URL = [kind for kind in SENDING if "url" in kind_named(kind).settings] + [PUSH, PHONE]
BY_MAIL = [kind for kind in SENDING if kind_named(kind).by_mail]
# For each kind whose URL is not a web address, a scheme with which it posts over plain HTTP.
OWN_SCHEMES = {"apprise": "json", PHONE: "json"}


def url_of(kind, port):
    scheme = OWN_SCHEMES.get(kind, "http")
    login = "" if kind == PUSH else "robot:pa55phrase@"
    return f"{scheme}://{login}127.0.0.1:{port}/services/{TOKEN}?key=k3y-9"


def text_of(body):
    """What a request says, whether it is JSON, a form or plain text."""
    try:
        return str(json.loads(body))
    except ValueError:
        return unquote_plus(body.decode())


@pytest.fixture(params=WITH_URL)
def with_url(request, receiver):
    return unsaved_channel(request.param, url=url_of(request.param, receiver.port))


@pytest.fixture(params=[kind for kind in WITH_URL if kind not in OWN_SCHEMES])
def over_http(request, receiver):
    return unsaved_channel(request.param, url=url_of(request.param, receiver.port))


@pytest.fixture(params=BY_MAIL)
def over_smtp(request, mailbox):
    return unsaved_channel(request.param, addresses=["ops@example.com"])


def test_each_module_among_the_senders_is_one_kind_and_is_named_after_it():
    modules = {module.name.replace("_", "-") for module in iter_modules(senders.__path__)}
    assert modules == set(all_kinds()), "Name each module after its kind. Shared code belongs in transport/."


@pytest.mark.parametrize("kind", all_kinds().values(), ids=all_kinds())
def test_a_kind_declares_only_what_a_channel_can_store(kind):
    longest = Channel._meta.get_field("kind").max_length
    assert kind.name == kind.name.lower()[:longest], f"A name is at most {longest} lower-case characters."
    assert set(kind.settings) <= set(SETTINGS), f"A kind chooses its settings from {SETTINGS}."


@pytest.mark.parametrize("kind", SENDING)
def test_these_tests_can_reach_the_kind(kind):
    assert kind in WITH_URL + BY_MAIL, f"{kind} has no URL and sends no email. Add a receiver for it here."
    if (url := kind_named(kind).settings.get("url")) and not url.web_address:
        assert kind in OWN_SCHEMES, f"The URL of {kind} is not a web address. Add its scheme to OWN_SCHEMES."


@pytest.mark.parametrize("kind", team_kinds().values(), ids=team_kinds())
def test_the_form_of_a_team_kind_asks_for_its_settings_and_explains_each(kind, operator):
    fields = visitor(operator).get(f"/settings/global/channels/new?kind={kind.name}").context["form"].fields
    asked = {name: fields[name].required for name in SETTINGS if name in fields}
    assert asked == {name: setting.required for name, setting in kind.settings.items()}
    assert all(fields[name].help_text for name in asked), "Give the kind's Setting a `help`."


@pytest.mark.parametrize("kind", SENDING)
def test_an_emoji_title_arrives_intact(kind, receiver, mailbox):
    channel = unsaved_channel(kind, url=url_of(kind, receiver.port), addresses=["ops@example.com"])
    assert isinstance(attempt(channel, message_of(title="🚚 Zoë arrived")), Delivered)
    read = READER.decrypt if kind == PUSH else text_of
    [arrived] = [read(one.body) for one in receiver.requests] + [one["Subject"] for one in mailbox.messages]
    assert "🚚 Zoë arrived" in arrived


@pytest.mark.parametrize(
    ("verdict", "statuses"),
    [
        (Delivered, [200, 202, 204]),
        (TryAgain, [408, 429, 500, 503]),
        (Failed, [400, 401, 422]),
        (Gone, [410]),
    ],
)
def test_the_http_status_decides_whether_to_try_again(with_url, receiver, verdict, statuses):
    for status in statuses:
        receiver.answer(status)
        answer = attempt(with_url)
        # Apprise tells the status only of a failure.
        untold = with_url.kind in OWN_SCHEMES and verdict is Delivered
        assert (type(answer), answer.status) == (verdict, None if untold else status)


@pytest.mark.parametrize(
    ("retry_after", "pause"),
    [
        ("30", 30),
        ("1.5", 1.5),
        ("9" * 400, 3600),
        ("Mon, 04 May 2026 10:02:00 GMT", 120),
        ("Mon May  4 10:02:00 2026", 120),
        ("Tue, 05 May 2026 10:00:00 GMT", 3600),
        ("Mon, 04 May 2026 09:00:00 GMT", None),
        ("-5", None),
        ("nan", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_retry_after_asks_for_a_pause_of_at_most_an_hour(over_http, receiver, retry_after, pause):
    receiver.answer(429, "Slow down", headers={"Retry-After": retry_after})
    with time_machine.travel(datetime(2026, 5, 4, 10, tzinfo=UTC), tick=False):
        assert attempt(over_http) == TryAgain("Slow down", 429, pause)


def test_a_404_means_gone_only_for_push(with_url, receiver):
    receiver.answer(404)
    assert type(attempt(with_url)) is (Gone if with_url.kind == PUSH else Failed)


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("/a%2fb/%7Eops?sp=%2Ftriggers%2fmanual&sig=a%2Bb%3D+c%3a", None),
        ("/zoë?q=100%&r={1}#part", "/zo%C3%AB?q=100%25&r=%7B1%7D"),
    ],
)
def test_a_url_goes_out_as_it_was_written(over_http, receiver, written, sent):
    over_http.url = f"http://127.0.0.1:{receiver.port}{written}"
    attempt(over_http)
    assert receiver.requests[0].path == (sent or written)


def test_a_silent_receiver_is_tried_again(with_url, receiver):
    receiver.answer(delay=30)
    with_url.timeout_seconds = 0.1
    assert attempt(with_url) == TryAgain("No answer within 0.1 s.")


def test_the_time_out_covers_a_body_that_never_ends(with_url, receiver):
    receiver.answer(headers={"Content-Length": 1000})
    with_url.timeout_seconds = 0.1
    assert attempt(with_url) == TryAgain("No answer within 0.1 s.")


def test_a_closed_port_is_tried_again_and_not_named(over_http):
    over_http.url = f"http://127.0.0.1:{free_port()}/{TOKEN}"
    assert attempt(over_http) == TryAgain("The connection failed: Connection refused.")


def test_a_redirect_is_not_followed(with_url, receiver, make_receiver):
    elsewhere = make_receiver()
    receiver.answer(307, headers={"Location": elsewhere.url})
    assert isinstance(attempt(with_url), Failed)
    assert elsewhere.requests == []


def test_a_private_address_is_refused_and_the_setting_named(over_http, receiver, settings):
    settings.NOTIFYHUB_ALLOW_NETWORKS = []
    answer = attempt(over_http)
    assert isinstance(answer, Refused)
    assert "NOTIFYHUB_ALLOW_NETWORKS" in answer.detail
    assert receiver.requests == []


@pytest.mark.parametrize("spell", [str, quote, lambda text: json.dumps(text).replace("/", r"\/")])
def test_secrets_that_the_receiver_echoes_are_hidden(over_http, receiver, spell):
    def echo(request):
        return spell(
            f"Unknown {over_http.url} {request.path} {request.headers['Authorization']} {over_http.secret}"
        )

    receiver.answer(400, echo)
    detail = attempt(over_http).detail
    assert "Unknown" in detail
    for secret in (TOKEN, "pa55phrase", "k3y-9", b64encode(b"robot:pa55phrase").decode()[:-2], "whsec_"):
        assert secret not in detail


def test_a_secret_is_hidden_even_where_the_excerpt_cuts_it(over_http, receiver):
    receiver.answer(400, "." * 490 + TOKEN)
    assert attempt(over_http).detail == "." * 490 + "[hidden]"


def test_a_huge_binary_answer_leaves_a_short_excerpt_that_can_be_stored(over_http, receiver):
    receiver.answer(200, b"\0\xff" * 50_000)
    assert attempt(over_http) == Delivered("\ufffd" * 500, 200)


def test_an_unforeseen_error_is_tried_again_and_logged_without_its_text(over_http, monkeypatch, caplog):
    async def broken(self, url, body, headers):
        raise RuntimeError(url)

    monkeypatch.setattr(Outbound, "post", broken)
    answer = attempt(over_http)
    assert isinstance(answer, TryAgain)
    assert "RuntimeError" in caplog.text
    assert TOKEN not in caplog.text + answer.detail


@pytest.mark.parametrize(("code", "verdict"), [(451, TryAgain), (554, Failed)])
def test_the_smtp_reply_decides_whether_to_try_again(over_smtp, mailbox, code, verdict):
    mailbox.refuse(f"{code} Not this one")
    assert attempt(over_smtp) == verdict("Not this one", code)
    mailbox.refused_addresses = dict.fromkeys(["mara@example.com", "ops@example.com"], f"{code} No")
    answer = attempt(over_smtp)
    assert (type(answer), answer.status) == (verdict, code)


def test_a_silent_smtp_server_is_tried_again(over_smtp, settings):
    over_smtp.timeout_seconds = 0.1
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings.EMAIL["EMAIL_PORT"] = silent.getsockname()[1]
        assert attempt(over_smtp) == TryAgain("No answer within 0.1 s.")


def test_an_smtp_server_that_is_down_is_tried_again(over_smtp, settings):
    settings.EMAIL["EMAIL_PORT"] = free_port()
    answer = attempt(over_smtp)
    assert isinstance(answer, TryAgain)
    assert "connection to the SMTP server failed" in answer.detail


def test_an_smtp_password_that_the_server_echoes_is_hidden(over_smtp, mailbox, settings):
    settings.EMAIL["EMAIL_HOST_PASSWORD"] = TOKEN
    mailbox.refuse(f"554 {TOKEN} is wrong")
    assert attempt(over_smtp) == Failed("[hidden] is wrong", 554)
