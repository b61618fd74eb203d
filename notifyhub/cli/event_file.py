"""Reads events from a file of any size: a JSON array, JSON Lines, or objects one after another."""

import io
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TextIO

# Characters kept ahead of the reader: room for the largest event, even when indented.
_WINDOW = 1024 * 1024
_USUAL_EVENT = 4096
_BETWEEN_EVENTS = re.compile(r"[\s,\[\]\ufeff]*")
_UNDECODED = re.compile("[\udc80-\udcff]")
_decode = json.JSONDecoder().raw_decode


@dataclass(frozen=True, slots=True)
class Entry:
    """An event as JSON and the line where it starts, or what is wrong there."""

    line: int
    event: bytes = b""
    fault: str = ""


def read_entries(file: io.BufferedReader, defaults: Mapping[str, Any]) -> Iterator[Entry]:
    """Each event of `file`, with `defaults` for the fields that it lacks."""
    encoding = json.detect_encoding(file.peek(4)[:4])
    cursor = _Cursor(io.TextIOWrapper(file, encoding, errors="surrogateescape"))
    while cursor.skip_separators():
        yield _next_entry(cursor, defaults)


class _Cursor:
    """A place in a text, of which only a window is in memory."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._text, self._at, self._ended = stream, "", 0, False
        self.line, self.column = 1, 0
        self.advance(0)

    def ahead(self, length: int) -> str:
        return self._text[self._at : self._at + length]

    def advance(self, length: int) -> None:
        passed = self.ahead(length)
        self.line += passed.count("\n")
        self.column = len(passed) - passed.rindex("\n") - 1 if "\n" in passed else self.column + len(passed)
        self._at += len(passed)
        if not self._ended and len(self._text) - self._at < _WINDOW:
            more = self._stream.read(2 * _WINDOW)
            self._text, self._at, self._ended = self._text[self._at :] + more, 0, not more

    def skip_separators(self) -> bool:
        """Move to the next event, if there is one."""
        while (gap := _BETWEEN_EVENTS.match(self._text, self._at)) and gap[0]:
            self.advance(len(gap[0]))
        return self._at < len(self._text)

    def skip_broken_event(self) -> None:
        """Move to the next line that is indented no deeper than this event and does not close it."""
        following = re.compile(rf"\n[ \t]{{0,{min(self.column, _USUAL_EVENT)}}}[^\s}}\]]")
        while not (found := following.search(self._text, self._at)) and not self._ended:
            self.advance(_WINDOW // 2)
        self.advance((found.start() if found else len(self._text.rstrip())) - self._at)


def _next_entry(cursor: _Cursor, defaults: Mapping[str, Any]) -> Entry:
    line = cursor.line
    try:
        event, length = _next_object(cursor)
        entry = Entry(line, json.dumps({**defaults, **event}, separators=(",", ":")).encode())
    except (ValueError, RecursionError) as error:
        fault = _explain(error, line)
        cursor.skip_broken_event()
        return Entry(line, fault=f"{fault} Skipped to the end of line {cursor.line}.")
    if _UNDECODED.search(cursor.ahead(length)):
        entry = Entry(line, fault="This event is not UTF-8. Save the file as UTF-8.")
    cursor.advance(length)
    return entry


def _next_object(cursor: _Cursor) -> tuple[dict[str, Any], int]:
    if cursor.ahead(1) != "{":
        raise json.JSONDecodeError("Expecting an object", "", 0)
    try:
        return _decode(cursor.ahead(_USUAL_EVENT))
    except json.JSONDecodeError:
        return _decode(cursor.ahead(_WINDOW))


def _explain(error: Exception, line: int) -> str:
    if isinstance(error, RecursionError):
        return "An event may be nested at most 32 levels deep."
    if not isinstance(error, json.JSONDecodeError):
        return "A number has at most 4,300 digits."
    cut_off = error.msg.startswith("Unterminated") or error.pos > _WINDOW - _USUAL_EVENT
    if cut_off and len(error.doc) == _WINDOW:
        return "An event holds at most 256 KiB."
    return f"This is not a JSON event ({error.msg.removesuffix(' at')} at line {line + error.lineno - 1})."
