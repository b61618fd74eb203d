"""The placeholders in a tool's input, such as `{{title}}`.

They are replaced as text in one pass, so a placeholder inside an event's own text is not expanded. No
placeholder reaches the event's `data`.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from apps.events.models import Event

NAMES = ("title", "body", "subject", "link.resource", "inbox.url")

_PLACEHOLDER = re.compile(r"\{\{([^{}]*)\}\}")


def placeholders_in(value: Any) -> Iterator[str]:
    """Yield the name of each placeholder in any string or key of the value, whether it is known or not."""
    if isinstance(value, str):
        yield from (name.strip() for name in _PLACEHOLDER.findall(value))
        # The pattern misses a name that has a brace in it, such as {{a{b}c}}. Yield that too, so that it is
        # refused as unknown.
        inside, closed, _ = _PLACEHOLDER.sub("…", value).partition("{{")[2].partition("}}")
        if closed:
            yield inside
    elif isinstance(value, dict | list):
        for part in parts_of(value):
            yield from placeholders_in(part)


def parts_of(value: dict[str, Any] | list[Any]) -> list[Any]:
    """An object's keys and values, or an array's elements."""
    return [*value, *value.values()] if isinstance(value, dict) else value


def render(value: Any, event: Event, inbox_url: str) -> Any:
    texts = dict(zip(NAMES, (event.title, event.body, event.subject, event.link, inbox_url), strict=True))
    return _with_strings(
        value, lambda text: _PLACEHOLDER.sub(lambda found: texts.get(found[1].strip(), ""), text)
    )


def _with_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(key): _with_strings(part, change) for key, part in value.items()}
    if isinstance(value, list):
        return [_with_strings(part, change) for part in value]
    return change(value) if isinstance(value, str) else value
