"""What a connector's settings may be. Each function returns the value as it is stored."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from apps.base.errors import Invalid
from apps.connectors.models import Connector
from apps.connectors.toolbox import SEPARATOR
from apps.delivery import channel_validation
from apps.workspaces.models import OWN_SOURCE

MAX_NAME_LENGTH = 64
MAX_OUTBOX_LENGTH = 2000
# A router's own pattern would stop at a dot.
NAME_IN_A_PATH = "[A-Za-z0-9._-]+"

# No underscore at the end either, or `a___b` could be two different tools.
_NAME = re.compile(r"[a-z0-9]+([._-][a-z0-9]+)*", re.IGNORECASE | re.ASCII)
_URI = re.compile(r"[a-z][a-z0-9+.-]*:[^\s#{}]+", re.IGNORECASE)


def clean_name(text: str) -> str:
    name = text.strip()
    if len(name) > MAX_NAME_LENGTH or not _NAME.fullmatch(name):
        detail = (
            f"Use up to {MAX_NAME_LENGTH} letters and digits, with one - _ or . between words, as in crm-eu."
        )
        raise Invalid(detail, attr="name")
    if name.lower() == OWN_SOURCE:
        raise Invalid(
            f"The name {OWN_SOURCE} is reserved for the built-in tools. Choose another.", attr="name"
        )
    return name


def clean_address(url: str, headers: Mapping[str, str]) -> dict[str, Any]:
    """The `url` and the `headers`, which follow a webhook's rules."""
    address = channel_validation.clean_endpoint(url, headers)
    if not address["url"]:
        raise Invalid(
            "Give the server's URL, such as https://crm.example.com/mcp.", attr="url", code="required"
        )
    for name in address["headers"]:
        if name.lower().startswith("mcp-") or name.lower() in ("accept", "accept-encoding", "last-event-id"):
            raise Invalid(f"notifyhub sets {name} itself. Leave it out.", attr="headers")
    channel_validation.check_one_login(**address)
    return address


def clean_outbox(text: str | None) -> str:
    uri = (text or "").strip()
    if uri and not (len(uri) <= MAX_OUTBOX_LENGTH and uri.isprintable() and _URI.fullmatch(uri)):
        detail = "Give the resource's URI, such as crm://outbox, without the {?cursor} part of its template."
        raise Invalid(detail, attr="outbox")
    return uri


def clean_attended_only(connector: Connector, names: Collection[str]) -> list[str]:
    """A misspelt name would protect nothing, so it is refused. A tool that has gone since may stay."""
    known = {*connector.tool_names, *connector.attended_only}
    return sorted({own_name(connector, name, known, "attended_only") for name in names if name.strip()})


def own_name(connector: Connector, text: str, known: Collection[str], attr: str) -> str:
    """A tool's name as its connector knows it, from that or from `<connector>__<tool>`."""
    for name in (text.strip().removeprefix(connector.name + SEPARATOR), text.strip()):
        if name in known:
            return name
    raise Invalid(
        f"{connector.name} has no tool {text[:100]!r}. Spell it as its list of tools does.", attr=attr
    )
