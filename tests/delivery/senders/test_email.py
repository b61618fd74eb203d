import ssl
from dataclasses import replace
from datetime import UTC, datetime
from ipaddress import ip_address

import environ
import pytest
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from apps.delivery.answers import Delivered, Failed, TryAgain
from apps.delivery.senders import over_smtp
from tests.support.receivers import Mailbox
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


def test_nothing_is_sent_in_the_clear_when_tls_was_asked_for(mailbox, settings):
    settings.EMAIL["EMAIL_USE_TLS"] = True
    assert isinstance(attempt(EMAIL), Failed)
    assert mailbox.messages == []


@pytest.fixture
def trusted_tls(tmp_path, monkeypatch):
    """A server's TLS context, with a certificate for 127.0.0.1 that the sender trusts."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=mailbox")
    span = datetime(2020, 1, 1, tzinfo=UTC), datetime(2120, 1, 1, tzinfo=UTC)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, *span).add_extension(loopback, False)
    pem, file = serialization.Encoding.PEM, tmp_path / "mailbox.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(private + draft.sign(key, hashes.SHA256()).public_bytes(pem))
    monkeypatch.setattr(over_smtp, "_tls_context", lambda: ssl.create_default_context(cafile=file))
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(file)
    return context


@pytest.mark.filterwarnings("ignore:Session.login_data", "ignore:Requiring AUTH")
@pytest.mark.parametrize(("scheme", "option"), [("smtp+tls", "tls_context"), ("smtp+ssl", "ssl_context")])
@pytest.mark.parametrize(("password", "verdict"), [("p%40ss", Delivered), ("wrong", Failed)])
def test_it_logs_in_over_tls(trusted_tls, settings, scheme, option, password, verdict):
    def check(server, session, envelope, mechanism, login):
        return AuthResult(success=tuple(login) == (b"hub", b"p@ss"), handled=False)

    with Mailbox(
        authenticator=check, auth_required=True, auth_require_tls=False, **{option: trusted_tls}
    ) as box:
        settings.EMAIL = environ.Env.email_url_config(f"{scheme}://hub:{password}@127.0.0.1:{box.port}")
        assert isinstance(attempt(EMAIL), verdict)
