"""Reads one page of a connector's outbox, and checks that the answer is well formed."""

import math
import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from urllib.parse import quote, urlencode

from apps.base import documents
from apps.base.errors import Invalid
from apps.connectors.client import read_resource
from apps.connectors.client.errors import ConnectorError, redacted
from apps.connectors.models import Connector

# The page size to ask for, and a smaller one for after a bad answer, in case the page was too large.
MAX_EVENTS = 100
FEW_EVENTS = 10
MAX_AGE = timedelta(days=7)
# A connector may ignore maxEvents. Its page is accepted up to the size of a batch in the events API.
_MAX_EVENTS_ACCEPTED = 1000
_MAX_CURSOR_LENGTH = 4096

# JSON nested deeper than this is cut off. It is twice the limit for an event, so an event that was cut is
# still refused as too deep.
_MAX_DEPTH = 2 * documents.NESTING
_STRING_OR_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', re.DOTALL)


@dataclass(frozen=True, slots=True)
class Page:
    # These are not validated yet. Each is checked by itself later, so that a bad one does not lose the
    # others.
    events: list[object]
    cursor: str
    has_more: bool = False
    truncated: bool = False
    next_poll_seconds: float | None = None


def read_page(connector: Connector, cursor: str | None, max_events: int) -> Page:
    """Read the page after `cursor`, or raise `ConnectorError`.

    Without a cursor, the page has no events. It only gives the cursor from which to start.
    """
    document = _parse_object(
        read_resource(connector, _page_uri(connector.outbox, cursor, max_events)), connector
    )
    next_cursor, wait = _cursor(document.get("cursor"), cursor), _seconds(document.get("nextPollMs"))
    if cursor is None:
        return Page([], next_cursor, next_poll_seconds=wait)
    has_more, truncated = document.get("hasMore") is True, document.get("truncated") is True
    return Page(_events(document.get("events")), next_cursor, has_more, truncated, wait)


def _page_uri(outbox: str, cursor: str | None, max_events: int) -> str:
    query: dict[str, object] = {} if cursor is None else {"cursor": cursor}
    query |= {"maxEvents": max_events, "maxAgeMs": MAX_AGE // timedelta(milliseconds=1)}
    # Spaces are encoded as %20, because the server matches a URI template, which reads `+` as a plus sign.
    return f"{outbox}{'&' if '?' in outbox else '?'}{urlencode(query, quote_via=quote)}"


def _parse_object(text: str, connector: Connector) -> dict[str, Any]:
    try:
        document = _parse_json(text)
    except (Invalid, ValueError):
        raise _malformed(f"is not readable JSON. It begins {redacted(text, connector)[:60]!r}") from None
    if not isinstance(document, dict):
        raise _malformed('is not an object like {"events": [], "cursor": "…"}')
    return document


def _parse_json(text: str) -> Any:
    """Parse the text, cutting off what is nested too deeply for the parser.

    Otherwise one such event would make its page unreadable, and polling would never get past it.
    """
    try:
        return documents.parse(text.encode(errors="surrogatepass"))
    except Invalid as error:
        if error.problem.code != "too_deep":
            raise
    return documents.parse(_cut_deep_values(text).encode(errors="surrogatepass"))


def _cut_deep_values(text: str) -> str:
    """Replace each array or object at the depth `_MAX_DEPTH` by `null`."""
    kept, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKETS.finditer(text):
        if token[0] in ("[", "{"):
            depth += 1
            if depth == _MAX_DEPTH:
                kept.append(text[start : token.start()] + "null")
                start = len(text)
        elif token[0] in ("]", "}"):
            if depth == _MAX_DEPTH:
                start = token.end()
            depth -= 1
    return "".join(kept) + text[start:]


def _cursor(given: object, before: str | None) -> str:
    cursor = before if given is None else str(given) if type(given) is int else given
    if not isinstance(cursor, str):
        raise _malformed('has no "cursor" that is text')
    if len(cursor) > _MAX_CURSOR_LENGTH:
        raise _malformed(f"has a cursor of {len(cursor):,} characters. The most is {_MAX_CURSOR_LENGTH:,}")
    if documents.UNSTORABLE.search(cursor):
        raise _malformed("has a cursor with NUL or a lone surrogate, which cannot be stored")
    return cursor


def _events(given: object) -> list[object]:
    if not isinstance(given, list):
        raise _malformed('has no list of "events"')
    if len(given) > _MAX_EVENTS_ACCEPTED:
        raise _malformed(f"holds {len(given):,} events, far more than maxEvents asked for")
    return given


def _seconds(milliseconds: Any) -> float | None:
    """`nextPollMs` is only a hint, so an invalid value is ignored and does not fail the poll."""
    sensible = type(milliseconds) in (int, float) and 0 <= milliseconds < math.inf
    return min(milliseconds, MAX_AGE.total_seconds() * 1000) / 1000 if sensible else None


def _malformed(fault: str) -> ConnectorError:
    return ConnectorError(f"The outbox's answer {fault}.", unreachable=False)
