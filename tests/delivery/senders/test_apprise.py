import asyncio
import io
import logging
import threading

import pytest

from apps.base.errors import Invalid
from apps.delivery.answers import Delivered, Failed, TryAgain
from apps.delivery.senders.apprise import title_and_body
from apps.delivery.senders.apprise.fitting import NTFY_BYTES
from apps.delivery.senders.apprise.services import service_at
from apps.delivery.transport.threads import MOST_THREADS, in_thread
from tests.support.receivers import free_port
from tests.support.sending import attempt, message_of, unsaved_channel

TOKEN = "Zq81xT0kenV4lue"
TELEGRAM = f"tgram://123456789:{TOKEN}/42"
DISCORD = f"discord://{'1' * 18}/{TOKEN}"
SLACK = f"slack://T1JJ3T3L2/A1BRTD4JD/{TOKEN}"


@pytest.fixture
def log():
    """What reaches the process's log. `caplog` also hears loggers that pass nothing on."""
    handler = logging.StreamHandler(io.StringIO())
    logging.root.addHandler(handler)
    yield handler.stream
    logging.root.removeHandler(handler)


def channel_to(port, scheme="json", path=TOKEN):
    return unsaved_channel("apprise", url=f"{scheme}://robot:pa55phrase@127.0.0.1:{port}/{path}")


@pytest.mark.parametrize("scheme", ["json", "ntfy"])
def test_text_arrives_as_typed(receiver, scheme):
    title, body = "fuel < 10% 🚚", "<b>Queue<Van></b> & *more* :smile: @here\nZoë"
    channel = channel_to(receiver.port, scheme, "ops?emojis=yes")
    assert isinstance(attempt(channel, message_of(title=title, body=body)), Delivered)
    [request] = receiver.requests
    assert (request.json["title"], request.json["message"]) == (title, body)


def test_an_event_without_a_body_is_sent(receiver):
    attempt(channel_to(receiver.port))
    assert receiver.requests[0].json["message"] == "Van 7 is late"


def test_ten_thousand_emoji_go_to_ntfy_once_and_cut_by_bytes(receiver):
    channel = channel_to(receiver.port, "ntfy", "ops?overflow=split")
    assert isinstance(attempt(channel, message_of(body="🚚" * 10_000)), Delivered)
    [request] = receiver.requests
    assert request.json["message"].endswith("🚚...")
    assert len(request.json["message"].encode()) <= NTFY_BYTES
    assert len(request.body) <= 2 * NTFY_BYTES


def test_a_service_that_takes_html_gets_it_escaped_and_never_cut_inside_an_escape(receiver, monkeypatch):
    monkeypatch.setattr(type(service_at(TELEGRAM)), "notify_url", f"{receiver.url}/")
    message = message_of(title="<b>fuel</b> < 10% in <Van>", body="<" * 5000)
    assert isinstance(attempt(unsaved_channel("apprise", url=TELEGRAM), message), Delivered)
    text = receiver.requests[0].json["text"]
    assert text.startswith("&lt;b&gt;fuel&lt;/b&gt; &lt; 10% in &lt;Van&gt;")
    assert text.endswith("&lt;...")
    assert len(text) <= 4096


def test_an_sms_holds_the_title_and_as_much_of_the_body_as_fits():
    service = service_at(f"twilio://AC{'a' * 32}:{'b' * 32}@15550000001/15550000002")
    assert title_and_body(service, message_of(body="x" * 500)) == ("", f"Van 7 is late\n{'x' * 143}...")


@pytest.mark.parametrize("url", [DISCORD, SLACK])
def test_nobody_in_a_chat_is_pinged(url):
    typed = "x@everyone _@all_ <@42> <!channel> ops@example.com"
    text = "".join(title_and_body(service_at(url), message_of(body=typed)))
    assert not any(mention in text for mention in ("@everyone", "@all", "<@42>", "<!channel>"))
    assert typed in text.replace("\u2060", "")


@pytest.mark.parametrize("scheme", ["json", "ntfy"])
def test_no_secret_reaches_the_record_or_the_log(receiver, scheme, log):
    receiver.answer(403, f'{{"error": "No {TOKEN} for pa55phrase"}}', headers={"Bad header": "x"})
    rejected = attempt(channel_to(receiver.port, scheme))
    unreachable = attempt(channel_to(free_port(), scheme))
    assert (type(rejected), rejected.status, type(unreachable)) == (Failed, 403, TryAgain)
    for secret in (TOKEN, "pa55phrase", "127.0.0.1"):
        assert secret not in rejected.detail + unreachable.detail + log.getvalue()


def test_a_service_that_is_sent_nothing_has_not_delivered(caught):
    url = f"resend://{TOKEN}:hub@example.com/typo"
    answer = attempt(unsaved_channel("apprise", url=url))
    assert isinstance(answer, Failed)
    assert "nobody to send it to" in answer.detail
    assert caught.requests == []


def test_one_target_that_is_gone_leaves_the_channel_on(receiver):
    receiver.answer(410)
    assert isinstance(attempt(channel_to(receiver.port, "ntfy", "a/b")), Failed)


@pytest.mark.parametrize(
    ("url", "why"),
    [
        (TOKEN, "one whole"),
        (f"json://127.0.0.1/{TOKEN} json://127.0.0.1/b", "one whole"),
        (f"nosuch://{TOKEN}", "knows no service"),
        (f"https://example.com/{TOKEN}", "knows no service"),
        (f"tgram://{TOKEN}", "malformed"),
        (f"json://127.0.0.1/?method={TOKEN}", "malformed"),
        ("SysLog://", "server itself"),
        ("dbus://", "server itself"),
        (f"vapid://ops@example.com/{TOKEN}", "reads files"),
        (f"{TELEGRAM}?template=a.json", "template reads a file"),
        (f"{SLACK}?template=a.json", "template reads a file"),
        (f"{DISCORD}?%54emplate=a.json", "template reads a file"),
        (f"https://discord.com/api/webhooks/{'1' * 18}/{TOKEN}?template=a.json", "template reads a file"),
        (f"fcm://project/{TOKEN}?keyfile=a.json", "keyfile reads a file"),
        (f"mailto://ops:{TOKEN}@example.com?pgppub=a.asc", "pgppub reads a file"),
    ],
)
def test_a_url_that_cannot_be_used_is_refused_and_not_quoted(url, why, log):
    with pytest.raises(Invalid, match=why) as refusal:
        service_at(url)
    assert TOKEN not in str(refusal.value) + log.getvalue()


def test_stuck_sends_are_bounded_and_hold_up_no_other_channel():
    freed = threading.Event()

    async def play():
        stuck = [asyncio.create_task(in_thread(-1, freed.wait)) for _ in range(MOST_THREADS)]
        await asyncio.sleep(0)
        for task in stuck:
            task.cancel()
        return await in_thread(-1, Delivered), await in_thread(-2, Delivered)

    try:
        assert [type(answer) for answer in asyncio.run(play())] == [TryAgain, Delivered]
    finally:
        freed.set()
