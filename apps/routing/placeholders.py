"""The placeholders in a tool's input. They are replaced as text, in one pass, and `data` is out of reach."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from apps.events.models import Event

NAMES = ("title", "body", "subject", "link.resource", "inbox.url")

_PLACEHOLDER = re.compile(r"\{\{([^{}]*)\}\}")


def placeholders_in(value: Any) -> Iterator[str]:
    """The name of each, known or not, in any string or key."""
    if isinstance(value, str):
        yield from (name.strip() for name in _PLACEHOLDER.findall(value))
    elif isinstance(value, dict | list):
        for part in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from placeholders_in(part)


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
