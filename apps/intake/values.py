"""One reader for each kind of value in an event. Each returns what is safe to store, or raises `Invalid`."""

import math
import re
from typing import Any
from urllib.parse import urlsplit

from apps.base.documents import NESTING, UNSTORABLE, dotted, storable, too_deep
from apps.base.errors import Invalid
from apps.events.levels import Level, read_level
from apps.intake import limits
from apps.workspaces.models import OWN_SOURCE

_CONTROL = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029]")
_SPACE = re.compile(r"\s")
_UNSAFE_SCHEMES = frozenset({"javascript", "data", "vbscript", "file", "blob"})


def _string(value: object) -> str:
    if not isinstance(value, str):
        raise Invalid("This must be text. Put it in double quotes.")
    return value


def name(value: object) -> str:
    text = _string(value)
    if len(text) > limits.NAME_LENGTH:
        raise Invalid(f"A name has at most {limits.NAME_LENGTH} characters. Shorten it.", code="max_length")
    if _SPACE.search(text) or _CONTROL.search(text) or UNSTORABLE.search(text):
        raise Invalid("A name has no white space or control characters. Write it like trip.delayed.")
    return text


def title(value: object) -> str:
    lines = (line.strip() for line in _string(value).splitlines())
    return storable(" ".join(filter(None, lines))[: limits.TITLE_LENGTH])


def body(value: object) -> str:
    return storable(_string(value)[: limits.BODY_LENGTH])


def identity(value: object) -> str:
    """Opaque text, kept byte for byte. A whole number stands for its digits."""
    text = str(value) if type(value) is int else _string(value)
    if len(text) > limits.IDENTITY_LENGTH:
        raise Invalid(f"This has at most {limits.IDENTITY_LENGTH} characters. Shorten it.", code="max_length")
    if UNSTORABLE.search(text):
        raise Invalid("This is kept byte for byte, so it cannot hold NUL or a lone surrogate. Remove it.")
    return text


def source(value: object) -> str:
    if value == OWN_SOURCE:
        raise Invalid(f"The source {OWN_SOURCE} is reserved. Name your own application.", code="reserved")
    return identity(value)


def level(value: object) -> Level:
    found = read_level(value)
    if found is None:
        raise Invalid("There is no such level. Use info, attention or urgent.", code="invalid_choice")
    return found


def link(value: object) -> str:
    text = _string(value).strip()
    # A browser drops tabs and line breaks from an address, and would read `java\tscript:` as a script.
    if _CONTROL.search(text):
        raise Invalid("A link has no control characters or line breaks. Percent-encode them.")
    try:
        scheme = urlsplit(text).scheme
    except ValueError:
        raise Invalid("The link's host is malformed. Write it like https://example.com/trips/42.") from None
    if not scheme:
        raise Invalid("A link needs a scheme. Write it like https://example.com/trips/42.")
    if scheme in _UNSAFE_SCHEMES:
        raise Invalid(f"A {scheme}: link is not safe to open. Use https: or your application's scheme.")
    return storable(text)


def data(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Invalid('This must be a JSON object. Wrap it, like {"value": …}.')
    return _storable_object(value, ("data",))


def _storable_object(value: dict[str, Any], path: tuple[object, ...]) -> dict[str, Any]:
    kept = {storable(key): _storable_json(item, (*path, key)) for key, item in value.items()}
    if len(kept) < len(value):
        raise Invalid("Two keys differ only by NUL or a lone surrogate. Rename one.", attr=dotted(path))
    return kept


def _storable_json(value: Any, path: tuple[object, ...]) -> Any:
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, float) and not math.isfinite(value):
        detail = "This is NaN, infinity or over 4,300 digits long. Send null, or the number as text."
        raise Invalid(detail, attr=dotted(path))
    if not isinstance(value, dict | list):
        return value
    if len(path) > NESTING:
        raise too_deep()
    if isinstance(value, dict):
        return _storable_object(value, path)
    return [_storable_json(item, (*path, index)) for index, item in enumerate(value)]
