"""The variables, read and checked. A message names the variable, and never a value that may hold a secret."""

import ipaddress
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import SplitResult, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from notifyhub.home import served_address

EVERY_INTERFACE = ("0.0.0.0", "::")


def text(name: str) -> str:
    """An empty variable counts as unset, as in a Compose file with a blank left in it."""
    return os.environ.get(name, "").strip()


def items(name: str) -> list[str]:
    return [item.strip() for item in text(name).split(",") if item.strip()]


def days(name: str, default: int) -> int:
    with _expecting(name, "a whole number of days from 1 to 36500"):
        number = int(text(name) or default)
        _require(1 <= number <= 36500)
        return number


def networks(name: str) -> list[str]:
    with _expecting(name, "networks with commas between them, such as 127.0.0.0/8,10.1.0.0/16"):
        return [str(ipaddress.ip_network(item, strict=False)) for item in items(name)]


def public_url() -> str:
    """The address for links, written as a browser writes an origin."""
    address = _public_address()
    host = "localhost" if address.hostname in EVERY_INTERFACE else _host(address)
    usual_port = address.port in (None, {"http": 80, "https": 443}[address.scheme])
    return f"{address.scheme}://{host}" + ("" if usual_port else f":{address.port}")


def allowed_hosts() -> list[str]:
    address = _public_address()
    if address.hostname in EVERY_INTERFACE:
        return ["*"]
    return [_host(address), "localhost", "127.0.0.1", "[::1]", *items("NOTIFYHUB_ALLOW_HOSTS")]


def database() -> dict[str, Any] | None:
    if not text("DATABASE_URL"):
        return None
    with _expecting("DATABASE_URL", "an address such as postgres://user:password@host:5432/notifyhub"):
        _require(urlsplit(text("DATABASE_URL")).scheme in ("postgres", "postgresql", "psql", "sqlite"))
        config = environ.Env.db_url_config(text("DATABASE_URL"))
        _require(config["NAME"] not in ("", ":memory:"))
        return config


def redis_url() -> str:
    if not text("REDIS_URL"):
        return ""
    with _expecting("REDIS_URL", "an address such as redis://host:6379/0"):
        address = _address(text("REDIS_URL"), "redis", "rediss")
        _require(int(address.path.strip("/") or 0) >= 0)
        return address.geturl()


def email() -> dict[str, Any] | None:
    if not text("EMAIL_URL"):
        return None
    with _expecting("EMAIL_URL", "an address such as smtp://host:25 or smtp+tls://user:password@host:587"):
        address = _address(text("EMAIL_URL"), "smtp", "smtps", "smtp+tls", "smtp+ssl")
        return environ.Env.email_url_config(address.geturl())


def sender(default: str) -> str:
    with _expecting("EMAIL_FROM", "one address, such as hub@example.com or Hub <hub@example.com>"):
        address = text("EMAIL_FROM") or default
        _require("@" in address and address.isprintable())
        return address


def log_level() -> str:
    with _expecting("NOTIFYHUB_LOG_LEVEL", "debug, info, warning or error"):
        level = text("NOTIFYHUB_LOG_LEVEL").upper() or "INFO"
        _require(level in ("DEBUG", "INFO", "WARNING", "ERROR"))
        return level


def log_format() -> str:
    with _expecting("NOTIFYHUB_LOG_FORMAT", "text or json"):
        name = text("NOTIFYHUB_LOG_FORMAT").lower() or "text"
        _require(name in ("text", "json"))
        return name


def _public_address() -> SplitResult:
    with _expecting("NOTIFYHUB_URL", "an address with no path, such as https://hub.example.com"):
        address = _address(text("NOTIFYHUB_URL") or served_address(), "http", "https")
        _require(not (address.path.strip("/") or address.query or address.fragment or address.username))
        return address


def _address(url: str, *schemes: str) -> SplitResult:
    address = urlsplit(url)
    _require(address.scheme in schemes and bool(address.hostname) and address.port != 0)
    return address


def _host(address: SplitResult) -> str:
    host = address.hostname or ""
    return f"[{host}]" if ":" in host else host


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError


@contextmanager
def _expecting(name: str, expected: str) -> Iterator[None]:
    try:
        yield
    except ValueError:
        raise ImproperlyConfigured(f"{name} must be {expected}.") from None
