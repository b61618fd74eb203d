"""One page of a connector's outbox: how it is asked for, and what a sound answer looks like."""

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

MAX_EVENTS = 100
FEW_EVENTS = 10
MAX_AGE = timedelta(days=7)
# A connector that ignores maxEvents is put up with as far as a request to publish would be.
MOST_EVENTS = 1000
CURSOR_LENGTH = 4096

# Far deeper than an event may be, so what is cut there is still refused as too deep.
_DEEPEST = 2 * documents.NESTING
_STRING_OR_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', re.DOTALL)


@dataclass(frozen=True, slots=True)
class Page:
    # As they came. Each is checked alone, so that a bad one costs no other.
    events: list[object]
    cursor: str
    has_more: bool = False
    truncated: bool = False
    next_poll_seconds: float | None = None


def read_page(connector: Connector, cursor: str | None, max_events: int) -> Page:
    """The page after `cursor`, or `ConnectorError`. Without a cursor, only the place to start from."""
    document = _parse(read_resource(connector, _page_uri(connector.outbox, cursor, max_events)), connector)
    following, wait = _cursor(document.get("cursor"), cursor), _seconds(document.get("nextPollMs"))
    if cursor is None:
        return Page([], following, next_poll_seconds=wait)
    has_more, truncated = document.get("hasMore") is True, document.get("truncated") is True
    return Page(_events(document.get("events")), following, has_more, truncated, wait)


def _page_uri(outbox: str, cursor: str | None, max_events: int) -> str:
    query: dict[str, object] = {} if cursor is None else {"cursor": cursor}
    query |= {"maxEvents": max_events, "maxAgeMs": MAX_AGE // timedelta(milliseconds=1)}
    # A URI template reads `+` as a plus, not as a space.
    return f"{outbox}{'&' if '?' in outbox else '?'}{urlencode(query, quote_via=quote)}"


def _parse(text: str, connector: Connector) -> dict[str, Any]:
    try:
        document = _json_of(text)
    except (Invalid, ValueError):
        raise _unsound(f"is not readable JSON. It begins {redacted(text, connector)[:60]!r}") from None
    if not isinstance(document, dict):
        raise _unsound('is not an object like {"events": [], "cursor": "…"}')
    return document


def _json_of(text: str) -> Any:
    """One event that is too deep for the parser would otherwise hold up the outbox for ever."""
    try:
        return documents.parse(text.encode(errors="surrogatepass"))
    except Invalid as error:
        if error.problem.code != "too_deep":
            raise
    return documents.parse(_without_depths(text).encode(errors="surrogatepass"))


def _without_depths(text: str) -> str:
    """With `null` for each array or object that lies deeper than `_DEEPEST`."""
    kept, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKETS.finditer(text):
        if token[0] in ("[", "{"):
            depth += 1
            if depth == _DEEPEST:
                kept.append(text[start : token.start()] + "null")
                start = len(text)
        elif token[0] in ("]", "}"):
            if depth == _DEEPEST:
                start = token.end()
            depth -= 1
    return "".join(kept) + text[start:]


def _cursor(given: object, before: str | None) -> str:
    cursor = before if given is None else str(given) if type(given) is int else given
    if not isinstance(cursor, str):
        raise _unsound('has no "cursor" that is text')
    if len(cursor) > CURSOR_LENGTH:
        raise _unsound(f"has a cursor of {len(cursor):,} characters. The most is {CURSOR_LENGTH:,}")
    if documents.UNSTORABLE.search(cursor):
        raise _unsound("has a cursor with NUL or a lone surrogate, which cannot be stored")
    return cursor


def _events(given: object) -> list[object]:
    if not isinstance(given, list):
        raise _unsound('has no list of "events"')
    if len(given) > MOST_EVENTS:
        raise _unsound(f"holds {len(given):,} events, far more than maxEvents asked for")
    return given


def _seconds(milliseconds: Any) -> float | None:
    """It is only a hint, so a senseless one is passed over."""
    sensible = type(milliseconds) in (int, float) and 0 <= milliseconds < math.inf
    return min(milliseconds, MAX_AGE.total_seconds() * 1000) / 1000 if sensible else None


def _unsound(fault: str) -> ConnectorError:
    return ConnectorError(f"The outbox's answer {fault}.", unreachable=False)
