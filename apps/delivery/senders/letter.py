"""A message as an email."""

from collections.abc import Sequence
from email.header import Header
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime, parseaddr
from urllib.parse import quote

from django.conf import settings
from django.core.mail.message import sanitize_address
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.encoding import iri_to_uri

from apps.delivery.message import Message

# Headers go out as they are written here. Refolding would turn a long URL into encoded words.
_POLICY = SMTP.clone(refold_source="none", cte_type="7bit")


def in_ascii(address: str) -> str:
    return sanitize_address(address, "utf-8")


def from_address() -> str:
    return parseaddr(in_ascii(settings.DEFAULT_FROM_EMAIL))[1]


def compose(message: Message, addresses: Sequence[str]) -> bytes:
    letter = EmailMessage(_POLICY)
    for name, value in (_headers(message, addresses) | _unsubscribe_headers(message)).items():
        letter.set_raw(name, value)
    context = {"message": message, "event": message.event}
    template = "email/summary" if message.listed else "email/event"
    with timezone.override(message.recipient.time_zone if message.recipient else "UTC"):
        letter.set_content(render_to_string(f"{template}.txt", context))
        letter.add_alternative(render_to_string(f"{template}.html", context), subtype="html")
    return letter.as_bytes()


def _headers(message: Message, addresses: Sequence[str]) -> dict[str, str]:
    return {
        "From": in_ascii(settings.DEFAULT_FROM_EMAIL),
        "To": ",\n ".join(addresses),
        "Subject": _subject(message.headline),
        "Date": format_datetime(timezone.now()),
        "Message-ID": f"<{quote(message.delivery_id, safe='')}@{from_address().rpartition('@')[2]}>",
        "Auto-Submitted": "auto-generated",
        # Exchange ignores Auto-Submitted when it sends out-of-office replies.
        "X-Auto-Response-Suppress": "All",
    }


def _unsubscribe_headers(message: Message) -> dict[str, str]:
    if not message.unsubscribe_url:
        return {}
    return {
        "List-Unsubscribe": f"<{iri_to_uri(message.unsubscribe_url)}>",
        "List-Unsubscribe-Post": "List-Unsubscribe=One-Click",
    }


def _subject(title: str) -> str:
    # A title that looks like an encoded word is encoded too, or the reader's program would decode it.
    plain = title.isascii() and title.isprintable() and "=?" not in title
    return title if plain else Header(title, "utf-8", header_name="Subject").encode(maxlinelen=76)
