"""Cutting plain text to fit a service. It is done here, because the library would cut inside an escape."""

import json
from bisect import bisect_right
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from apprise import NotifyBase

# ntfy counts bytes, of the message and of the JSON around it, where the library counts characters.
NTFY_BYTES = 4096
# If the link leaves less room than this, the message goes over the limit. Providers join a long SMS's parts.
FEWEST_CHARACTERS = 40


def fitted(service: "NotifyBase", title: str, body: str, link: str = "") -> tuple[str, str]:
    """The title and the body to send. The `link` ends the body, and is never cut."""
    if service.title_maxlen <= 0:
        return "", _fit_body(service, f"{title}\n{body}".strip(), link, service.body_maxlen)
    heading, room = _fit(title, service.title_maxlen, _units), service.body_maxlen
    if service.overflow_amalgamate_title:
        room -= _units(heading) + service.overflow_max_display_count_width + service.overflow_buffer
    # The library sends nothing without a body.
    return heading, _fit_body(service, body or title, link, room)


def _fit_body(service: "NotifyBase", text: str, link: str, room: int) -> str:
    from apprise.conversion import convert_between

    is_ntfy, markup = "ntfy" in service.schemas(), service.resolve_format("text")

    def size(part: str) -> int:
        return len(json.dumps(part)) if is_ntfy else _units(convert_between("text", markup, part))

    room = min(room, NTFY_BYTES) if is_ntfy else room
    if not link:
        return _fit(text, room, size)
    return _fit(text, max(room - size(f"\n{link}"), FEWEST_CHARACTERS), size) + f"\n{link}"


def _fit(text: str, limit: int, size: Callable[[str], int]) -> str:
    if len(text) <= limit and size(text) <= limit:
        return text
    # Three dots, because one ellipsis character would switch an SMS to UCS-2, which holds under half as much.
    lengths = range(1, min(len(text), limit))
    return text[: bisect_right(lengths, limit, key=lambda length: size(text[:length] + "..."))] + "..."


def _units(text: str) -> int:
    """UTF-16 units, which is safe whether a service counts those or characters."""
    return len(text.encode("utf-16-le")) // 2
