"""What a channel's settings may be. No message here quotes a URL or a header's value."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from yarl import URL

from apps.base.documents import UNSTORABLE
from apps.base.errors import Invalid
from apps.delivery.kinds import Setting, kind_named
from apps.delivery.models import Channel
from apps.delivery.transport.mime import in_ascii

MAX_NAME_LENGTH = 512
MAX_SECRET_LENGTH = 4096
MAX_HEADERS = 20
MAX_ADDRESSES = 100
TIMEOUTS = (0.1, 60)
RATES = (0.001, 10_000)

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]{1,100}", re.ASCII)
_OWN_HEADER = re.compile(
    r"host|connection|upgrade|expect|transfer-encoding|content-(type|length|encoding)|webhook-.*",
    re.IGNORECASE,
)


def clean(fields: Mapping[str, Any], kind: str = "") -> dict[str, Any]:
    """Each field as it is stored."""
    if unknown := sorted(fields.keys() - _CLEANERS.keys()):
        raise Invalid(f"There is no such field. Use {', '.join(_CLEANERS)}.", attr=unknown[0])
    return {name: _clean(name, value, kind_named(kind).settings.get(name)) for name, value in fields.items()}


def _clean(name: str, value: Any, setting: Setting | None) -> Any:
    value = _CLEANERS[name](value)
    if value and name == "url" and (setting is None or setting.web_address):
        _check_web_address(value)
    if value and setting and setting.check:
        setting.check(value)
    return value


def check_fit(channel: Channel) -> None:
    """Refuse a channel that lacks what its kind needs, or has what its kind would ignore."""
    settings = channel.traits.settings
    for name in ("url", "headers", "addresses"):
        if name in settings and settings[name].required and not getattr(channel, name):
            raise Invalid(f"A channel of the kind {channel.kind} needs {name}.", attr=name, code="required")
        if name not in settings and getattr(channel, name):
            raise Invalid(f"A channel of the kind {channel.kind} has no {name}. Leave it out.", attr=name)
    check_one_login(channel.url, channel.headers)


def check_one_login(url: str, headers: Mapping[str, str]) -> None:
    if "authorization" in map(str.lower, headers) and "@" in URL(url).raw_authority:
        raise Invalid("Give a login in the URL or an Authorization header, not both.", attr="headers")


def _name(name: str) -> str:
    if not name.strip() or len(name) > MAX_NAME_LENGTH or UNSTORABLE.search(name):
        raise Invalid(f"Give a name of 1 to {MAX_NAME_LENGTH} characters of UTF-8, without NUL.", attr="name")
    return name


def _check_web_address(url: str) -> None:
    if not is_web_address(url):
        raise Invalid("Give a whole URL that starts with https:// or http://, without spaces.", attr="url")


def _url(url: str) -> str:
    url = url.strip()
    if len(url) > MAX_SECRET_LENGTH:
        raise Invalid(f"A URL has at most {MAX_SECRET_LENGTH} characters.", attr="url")
    return url


def is_web_address(url: str) -> bool:
    try:
        parsed = URL(url)
        # Encoding fails for a name that DNS cannot carry, such as one with an empty label.
        host = (parsed.host or "").encode("idna")
    except (ValueError, IndexError):
        return False
    return parsed.scheme in ("http", "https") and bool(host) and url.isprintable() and " " not in url


def _headers(headers: Mapping[str, str]) -> dict[str, str]:
    if len(headers) > MAX_HEADERS:
        raise Invalid(f"Give at most {MAX_HEADERS} headers.", attr="headers")
    return dict(_header(name.strip(), value.strip()) for name, value in headers.items())


def _header(name: str, value: str) -> tuple[str, str]:
    if not _HEADER_NAME.fullmatch(name):
        raise Invalid("A header's name is letters, digits and hyphens, such as X-Api-Key.", attr="headers")
    if _OWN_HEADER.fullmatch(name):
        raise Invalid(f"notifyhub sets {name} itself. Leave it out.", attr="headers")
    if not (value.isascii() and value.isprintable() and len(value) <= MAX_SECRET_LENGTH):
        raise Invalid(
            f"Give {name} one line of at most {MAX_SECRET_LENGTH} ASCII characters.", attr="headers"
        )
    return name, value


def _addresses(addresses: list[str]) -> list[str]:
    if len(addresses) > MAX_ADDRESSES:
        raise Invalid(f"A list has at most {MAX_ADDRESSES} addresses.", attr="addresses")
    distinct: dict[str, str] = {}
    for address in filter(None, map(str.strip, addresses)):
        distinct.setdefault(address.lower(), _address(address))
    return list(distinct.values())


def _address(address: str) -> str:
    try:
        validate_email(address)
        in_ascii(address)
    except (ValidationError, ValueError):
        detail = f"{address[:100]!r} is not an email address. Give each alone, as ops@example.com."
        raise Invalid(detail, attr="addresses") from None
    return address


def _timeout(seconds: float) -> float:
    if not TIMEOUTS[0] <= seconds <= TIMEOUTS[1]:
        raise Invalid("Give a time-out of {} to {} seconds.".format(*TIMEOUTS), attr="timeout_seconds")
    return seconds


def _rate(rate: float | None) -> float | None:
    if rate is not None and not RATES[0] <= rate <= RATES[1]:
        raise Invalid("Give a rate of {} to {}, or null for no limit.".format(*RATES), attr="rate_per_second")
    return rate


_CLEANERS: dict[str, Callable[[Any], Any]] = {
    "name": _name,
    "kind": str.lower,
    "enabled": bool,
    "url": _url,
    "headers": _headers,
    "addresses": _addresses,
    "timeout_seconds": _timeout,
    "rate_per_second": _rate,
    "notification_suppress": bool,
}
