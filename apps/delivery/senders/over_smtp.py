"""Handing an email to the installation's SMTP server, and what each reply means."""

import ssl
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

import aiosmtplib
from django.conf import settings

from apps.delivery.answers import Answer, Delivered, Failed, TryAgain
from apps.delivery.message import Message
from apps.delivery.models.channel import EMAIL_IS_OFF
from apps.delivery.senders.letter import compose, from_address, in_ascii


async def mail(message: Message, addresses: Sequence[str]) -> Answer:
    if not settings.EMAIL:
        return Failed(EMAIL_IS_OFF)
    addresses = [in_ascii(address) for address in addresses]
    if remaining := [address for address in addresses if address not in message.reached]:
        return await _mail_to(remaining, compose(message, addresses), begun=bool(message.reached))
    return Delivered("Every address that is still on the list has it.")


async def _mail_to(addresses: Sequence[str], letter: bytes, *, begun: bool) -> Answer:
    """`begun` says that other addresses took the letter at an earlier attempt."""
    try:
        return _verdict(addresses, *await _hand_over(letter, addresses))
    except aiosmtplib.SMTPRecipientsRefused as error:
        refused = {one.recipient: (one.code, one.message) for one in error.recipients}
        return _verdict(addresses, refused, "") if begun else _refusals(refused)
    except aiosmtplib.SMTPResponseException as error:
        return _refusal(error.message, error.code)
    except OSError as error:
        return TryAgain(f"The connection to the SMTP server failed: {error}")
    except aiosmtplib.SMTPException as error:
        return Failed(f"{error} Check EMAIL_URL.")


async def _hand_over(letter: bytes, addresses: Sequence[str]) -> tuple[dict[str, tuple[int, str]], str]:
    """The addresses that the server refused, with its replies, and its reply for the others."""
    client = _client()
    try:
        await client.connect()
        refused, reply = await client.sendmail(from_address(), addresses, letter)
        # The email is accepted by now, however the goodbye goes.
        with suppress(aiosmtplib.SMTPException, OSError):
            await client.quit(timeout=0.5)
        return {address: (one.code, one.message) for address, one in refused.items()}, reply
    finally:
        client.close()


def _client() -> aiosmtplib.SMTP:
    server = settings.EMAIL or {}
    use_ssl, start_tls = bool(server.get("EMAIL_USE_SSL")), bool(server.get("EMAIL_USE_TLS"))
    return aiosmtplib.SMTP(
        hostname=server["EMAIL_HOST"],
        port=server["EMAIL_PORT"] or None,
        username=server["EMAIL_HOST_USER"] or None,
        password=server["EMAIL_HOST_PASSWORD"] or None,
        use_tls=use_ssl,
        start_tls=start_tls and not use_ssl,
        tls_context=_tls_context() if use_ssl or start_tls else None,
        timeout=None,
    )


@cache
def _tls_context() -> ssl.SSLContext:
    return ssl.create_default_context()


def _verdict(addresses: Sequence[str], refused: Mapping[str, tuple[int, str]], reply: str) -> Answer:
    """Some addresses took the email. It is tried again for the sake of any that may yet take it."""
    if not refused:
        return Delivered(reply, 250)
    rest = _refusals(refused)
    if isinstance(rest, TryAgain):
        return replace(rest, reached=tuple(address for address in addresses if address not in refused))
    return Delivered(f"Sent to all but {rest.detail}", 250)


def _refusals(refused: Mapping[str, tuple[int, str]]) -> Answer:
    detail = "; ".join(f"{address}: {code} {reply}" for address, (code, reply) in refused.items())
    return _refusal(detail, min(code for code, _ in refused.values()))


def _refusal(detail: str, code: int) -> Answer:
    # aiosmtplib gives -1 for a reply that it cannot read.
    return Failed(detail, code) if code >= 500 else TryAgain(detail, code if code > 0 else None)
