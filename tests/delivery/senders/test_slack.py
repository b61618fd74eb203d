import re

import pytest

from apps.delivery.answers import Failed, Gone
from apps.worker.destinations.summaries import sum_up
from tests.support.sending import INBOX_URL, attempt, message_of, unsaved_channel


@pytest.fixture
def slack(receiver):
    return unsaved_channel("slack", url=receiver.url)


@pytest.fixture
def posted(slack, receiver):
    def post(**event_fields):
        attempt(slack, message_of(**event_fields))
        return receiver.requests[-1].json

    return post


def test_text_is_shown_as_typed_and_pings_nobody(posted):
    payload = posted(title="Queue<Van> & <!channel>", body="*not bold* <@U1>", subject="<!here>")
    header, section, _ = payload["blocks"]
    assert header["text"]["text"] == "Queue&lt;Van&gt; &amp; &lt;!channel&gt;"
    assert section["text"] == {"type": "plain_text", "text": "*not bold* &lt;@U1&gt;", "emoji": False}
    assert not re.search("<[!@]", str(payload))


@pytest.mark.parametrize(("character", "escaped"), [("&", "&amp;"), ("<", "&lt;"), ("🚚", "🚚")])
def test_text_is_cut_after_escaping_and_between_characters(posted, character, escaped):
    header, section, _ = posted(title=character * 200, body=character * 10_000)["blocks"]
    for block, limit in ((header, 150), (section, 3000)):
        assert re.fullmatch(f"({escaped})+…", block["text"]["text"])
        assert limit - 5 <= len(block["text"]["text"].encode("utf-16-le")) // 2 <= limit


def test_the_text_stands_alone_for_mattermost_and_discord(posted):
    text = posted(body="On the A1", subject="van/7", link="https://fleet.example.com/?van=7&day=1")["text"]
    assert text.splitlines() == [
        "Van 7 is late",
        "On the A1",
        "attention · fleet · van/7",
        "https://fleet.example.com/?van=7&day=1",
        INBOX_URL,
    ]


@pytest.mark.parametrize("field", ["title", "body", "source", "subject", "link"])
def test_the_text_pings_nobody_and_hides_no_link(posted, field):
    typed = (
        "https://example.com/@channel _@all_ x@everyone <@42> <!here> &#64;ada [Open](https://example.net)"
    )
    text = posted(**{field: typed})["text"]
    assert not re.search(r"@\w|<|&#|\]\(", text)
    assert "example.net" in text


def test_an_email_address_in_the_text_stays_as_typed(posted):
    assert "ops@example.com" in posted(body="Ask ops@example.com")["text"]


@pytest.mark.parametrize("character", ["x", "&", "🚚", "@"])
@pytest.mark.parametrize("link", [f"https://example.com/{'a' * length}" for length in (580, 2000)], ids=len)
def test_the_text_fits_discord_and_keeps_the_level_and_whole_links(posted, character, link):
    long = {"title": 200, "body": 10_000, "source": 512, "subject": 512}
    text = posted(link=link, **{field: character * length for field, length in long.items()})["text"]
    assert len(text.encode("utf-16-le")) // 2 <= 2000
    assert "\nattention · " in text
    assert text.endswith(f"\n{INBOX_URL}")
    assert (link in text) == ("example.com/a" in text) == (len(link) <= 600)


def test_a_summarys_text_stands_alone_too(slack, receiver):
    burst = [message_of(title=f"@channel {'&' * 190}") for _ in range(30)]
    attempt(slack, sum_up(burst, "in a burst", INBOX_URL))
    text = receiver.requests[0].json["text"]
    assert len(text) <= 2000
    assert "@channel" not in text
    assert text.startswith("30 notifications in a burst\n30 attention")
    assert text.endswith(INBOX_URL)


def test_a_blank_body_makes_no_empty_block(posted):
    assert [block["type"] for block in posted(body=" \n")["blocks"]] == ["header", "context"]


def test_a_link_cannot_break_out_of_its_brackets(posted):
    _, *links = posted(link="https://example.com/?a=1&b=|x> <!channel")["blocks"][-1]["elements"]
    assert [link["text"] for link in links] == [
        "<https://example.com/?a=1&amp;b=%7Cx%3E%20%3C!channel|Open link>",
        f"<{INBOX_URL}|Open in notifyhub>",
    ]


@pytest.mark.parametrize(
    ("status", "word", "verdict"),
    [
        (404, "no_service", Gone),
        (403, "invalid_token", Gone),
        (400, "invalid_payload", Failed),
        (404, '{"message": "Unknown Webhook", "code": 10015}', Gone),
    ],
)
def test_slacks_word_says_whether_the_hook_is_gone(slack, receiver, status, word, verdict):
    receiver.answer(status, word)
    assert attempt(slack) == verdict(word, status)
