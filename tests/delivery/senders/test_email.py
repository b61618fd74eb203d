from dataclasses import replace
from uuid import UUID

import pytest

from apps.delivery.answers import Delivered, Failed, TryAgain
from apps.worker.destinations.summaries import sum_up
from notifyhub import environment
from tests.support.sending import INBOX_URL, attempt, message_of, unsaved_channel

EMAIL = unsaved_channel("email")
LIST = unsaved_channel("email-list", addresses=["ops@example.com", "depot@example.com"])


def part(letter, subtype):
    return letter.get_body([subtype]).get_content()


def test_an_email_has_both_parts_and_leads_to_the_item(mailbox):
    attempt(EMAIL, message_of(body="<b>Zoë</b> & co"))
    [letter] = mailbox.messages
    assert letter.recipients == ["mara@example.com"]
    assert letter["Auto-Submitted"] == "auto-generated"
    assert "List-Unsubscribe" not in letter
    assert "<b>Zoë</b> & co" in part(letter, "plain")
    assert "&lt;b&gt;Zoë&lt;/b&gt; &amp; co" in part(letter, "html")
    for subtype in ("plain", "html"):
        assert INBOX_URL in part(letter, subtype)
        assert "4 May 2026, 12:00 CEST" in part(letter, subtype)


def test_the_message_id_comes_from_the_delivery_id(mailbox, settings):
    settings.DEFAULT_FROM_EMAIL = "Zoë’s hub <hub@example.com>"
    attempt(EMAIL)
    assert mailbox.messages[0]["Message-ID"] == "<line_7@example.com>"
    assert mailbox.messages[0]["From"] == "Zoë’s hub <hub@example.com>"


@pytest.mark.parametrize("line_break", ["\r\n", "\n", "\u2028", "\x85", "\v"])
def test_a_title_with_a_line_break_makes_a_one_line_subject(mailbox, line_break):
    attempt(EMAIL, message_of(title=f"Van 7{line_break}is late"))
    assert [letter["Subject"] for letter in mailbox.messages] == ["Van 7 is late"]


@pytest.mark.parametrize(
    "title", ["=?utf-8?q?a=0Ab?=", "🚚" * 200, "Zoë is late " * 16 + "again", "x" * 200], ids=len
)
def test_the_subject_reads_as_typed_and_the_email_fits_any_server(mailbox, title):
    attempt(EMAIL, message_of(title=title, body="é" * 10_000))
    [letter] = mailbox.messages
    assert letter["Subject"] == title
    assert letter.raw.isascii()
    assert max(map(len, letter.raw.splitlines())) <= 998


def test_a_long_unsubscribe_link_stays_whole(mailbox):
    url = f"https://hub.example.com/unsubscribe/{'t' * 200}"
    attempt(EMAIL, replace(message_of(), unsubscribe_url=url))
    [letter] = mailbox.messages
    assert f"\r\nList-Unsubscribe: <{url}>\r\n".encode() in letter.raw
    assert letter["List-Unsubscribe-Post"] == "List-Unsubscribe=One-Click"
    assert url in part(letter, "plain")


def test_a_list_gets_one_email_at_all_its_addresses(mailbox):
    attempt(unsaved_channel("email-list", addresses=["ops@example.com", "depot@bücher.example"]))
    assert [one.recipients for one in mailbox.messages] == [
        ["ops@example.com", "depot@xn--bcher-kva.example"]
    ]


@pytest.mark.parametrize(("reply", "verdict"), [("550 Unknown", Delivered), ("450 Greylisted", TryAgain)])
def test_one_refused_address_does_not_hold_up_the_list(mailbox, reply, verdict):
    mailbox.refused_addresses["depot@example.com"] = reply
    answer = attempt(LIST)
    assert isinstance(answer, verdict)
    assert f"depot@example.com: {reply}" in answer.detail
    assert mailbox.messages[0].recipients == ["ops@example.com"]


def test_without_a_server_the_answer_names_the_setting():
    assert "EMAIL_URL" in attempt(LIST).detail


def test_an_address_keeps_its_sharp_s(mailbox):
    attempt(unsaved_channel("email-list", addresses=["ops@Straße.example"]))
    [letter] = mailbox.messages
    assert letter.recipients == [letter["To"]] == ["ops@xn--strae-oqa.example"]


def test_an_address_that_cannot_be_written_fails_at_once(mailbox):
    answer = attempt(EMAIL, replace(message_of(), recipient=None, outsider="ops@☃.example"))
    assert answer == Failed("ops@☃.example: 553 Its domain is not a valid name.", 553)


@pytest.mark.parametrize("name", ["Acme, Inc.", "Müller, Söhne & Töchter: Disposition Süd und Südwest, Köln"])
def test_the_senders_name_may_have_a_comma(mailbox, settings, monkeypatch, name):
    monkeypatch.setenv("EMAIL_FROM", f"{name} <hub@straße.example>")
    settings.DEFAULT_FROM_EMAIL = environment.sender("")
    attempt(EMAIL)
    [sender] = mailbox.messages[0]["From"].addresses
    assert sender.display_name.replace(" ", "") == name.replace(" ", "")
    assert sender.addr_spec == "hub@xn--strae-oqa.example"


@pytest.fixture
def thread_of(mailbox):
    def send(message):
        attempt(EMAIL, message)
        letter = mailbox.messages[-1]
        assert letter["In-Reply-To"] == letter["References"] != letter["Message-ID"]
        return letter["References"]

    return send


def test_the_emails_of_one_subject_form_one_thread(thread_of):
    firing = thread_of(message_of(subject="trip/42", workspace_id=1))
    assert firing == thread_of(message_of(subject="trip/42", workspace_id=1, uid=UUID(int=8), name="trip.ok"))
    assert firing != thread_of(message_of(subject="trip/43", workspace_id=1))
    assert firing != thread_of(message_of(subject="trip/42", workspace_id=2))


def test_without_a_subject_only_an_event_and_its_escalation_share_a_thread(thread_of):
    first = thread_of(message_of())
    assert first == thread_of(replace(message_of(), delivery_id="line_8", step=1))
    assert first != thread_of(message_of(uid=UUID(int=8)))


def test_a_summary_joins_no_thread(thread_of):
    assert thread_of(sum_up([message_of(), message_of()], "in a burst", INBOX_URL)) is None
