import re

import pytest

from apps.delivery.answers import Failed, Gone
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
    [(404, "no_service", Gone), (403, "invalid_token", Gone), (400, "invalid_payload", Failed)],
)
def test_slacks_word_says_whether_the_hook_is_gone(slack, receiver, status, word, verdict):
    receiver.answer(status, word)
    assert attempt(slack) == verdict(word, status)
