"""The language of a preset's filter, as in `severity >= warning AND (agent = coder OR run > 9)`."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any, Protocol, cast

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from apps.base.documents import UNSTORABLE
from apps.base.errors import Invalid
from apps.events.levels import read_level
from apps.events.matching import as_text
from apps.events.models import Event

LONGEST = 2000
DEEPEST = 32
FIELDS = ("severity", "workspace", "agent", "event_type", "provider", "task", "run")

_GRAMMAR = r"""
    start: any?
    any: all (_OR all)*
    all: _term (_AND _term)*
    _term: comparison | "(" any ")"
    comparison: WORD OPERATOR (WORD | QUOTED)

    _OR.2: /or(?![^\s()"'])/i
    _AND.2: /and(?![^\s()"'])/i
    OPERATOR: "!=" | ">=" | "<=" | "=" | ">" | "<"
    QUOTED: /"(\\.|[^"\\])*"/s | /'(\\.|[^'\\])*'/s
    WORD: /[^\s()"'=!<>]+/
    %ignore /\s+/
"""
_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
    "<=": operator.le,
    "<": operator.lt,
}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,4})?", re.ASCII)
_ESCAPED = re.compile(r"""\\(["'\\])""")


class BadFilter(Invalid):
    code = "invalid_filter"

    def __init__(self, problem: str, offset: int) -> None:
        # Counted in characters, from 1.
        self.position = offset + 1
        super().__init__(f"At position {self.position}: {problem}", attr="filter")


class Filter(Protocol):
    def holds(self, event: Event, slug: str) -> bool:
        """Whether the event passes the filter. `slug` is that of the event's workspace."""


@dataclass(frozen=True, slots=True)
class _Group:
    combine: Callable[[Any], bool]
    parts: tuple[Filter, ...]

    def holds(self, event: Event, slug: str) -> bool:
        return self.combine(part.holds(event, slug) for part in self.parts)


@dataclass(frozen=True, slots=True)
class _Comparison:
    field: str
    compare: Callable[[Any, Any], bool]
    value: str

    def holds(self, event: Event, slug: str) -> bool:
        if self.field == "severity":
            return self.compare(event.level, read_level(self.value))
        found = {"workspace": slug, "event_type": event.name}.get(self.field) or _from_data(event, self.field)
        if _NUMBER.fullmatch(found) and _NUMBER.fullmatch(self.value):
            return self.compare(Decimal(found), Decimal(self.value))
        return self.compare(found, self.value)


def _from_data(event: Event, field: str) -> str:
    values = (event.data.get(key) for key in (field, f"{field}_id"))
    return next((as_text(value) for value in values if isinstance(value, str | int | float)), "")


@lru_cache(maxsize=1024)
def parse(text: str) -> Filter:
    """Parse a filter, or raise `BadFilter` with the position of the error. An empty filter always holds."""
    if len(text) > LONGEST:
        raise BadFilter(f"a filter has {LONGEST:,} characters at most. Shorten it.", LONGEST)
    if unstorable := UNSTORABLE.search(text):
        raise BadFilter("a filter cannot hold NUL or a lone surrogate. Remove it.", unstorable.start())
    try:
        return _build(_parser().parse(text), depth=-1)
    except UnexpectedCharacters as error:
        raise BadFilter(_about_stray_character(error.char), error.pos_in_stream or 0) from None
    except UnexpectedToken as error:
        offset = len(text) if error.token.type == "$END" else error.token.start_pos
        raise BadFilter(f"expected {_expected(error.accepts or error.expected)}.", offset) from None


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", propagate_positions=True)


def _build(tree: Tree[Any], depth: int) -> Filter:
    if tree.data == "comparison":
        return _comparison(*cast(list[Token], tree.children))
    depth += tree.data == "any"
    if depth > DEEPEST:
        raise BadFilter(f"parentheses nest {DEEPEST} deep at most. Take some away.", tree.meta.start_pos)
    return _Group(any if tree.data == "any" else all, tuple(_build(part, depth) for part in tree.children))


def _comparison(field: Token, comparison: Token, value: Token) -> Filter:
    name = field.lower()
    if name not in FIELDS:
        raise BadFilter(f"there is no field {field}. Use {', '.join(FIELDS)}.", field.start_pos or 0)
    text = _ESCAPED.sub(r"\1", value[1:-1]) if value.type == "QUOTED" else str(value)
    if name == "severity" and read_level(text) is None:
        raise BadFilter(f"{value} is no level. Use info, warning or critical.", value.start_pos or 0)
    return _Comparison(name, _OPERATORS[comparison], text)


def _about_stray_character(character: str) -> str:
    return (
        "this quote is never closed." if character in "\"'" else f"{character} cannot stand here. Quote it."
    )


def _expected(terminals: set[str]) -> str:
    if "OPERATOR" in terminals:
        return f"one of {' '.join(_OPERATORS)}"
    if "QUOTED" in terminals:
        return "a value"
    if "WORD" in terminals:
        return "a comparison, such as severity >= warning"
    return "AND, OR or a closing parenthesis" if "RPAR" in terminals else "AND, OR or the end"
