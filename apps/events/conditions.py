"""Conditions on an event's `data`. Rules and silences share them."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self


@dataclass(frozen=True, slots=True)
class Condition:
    """Holds if anything at the dotted path `field` is one of `values`, compared as text."""

    field: str
    values: tuple[str, ...]

    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> Self:
        return cls(stored["field"], tuple(as_text(value) for value in stored["values"]))

    def holds(self, data: Mapping[str, Any]) -> bool:
        return any(found in self.values for found in texts_at(data, self.field))


def first_unmet(conditions: Iterable[Condition], data: Mapping[str, Any]) -> Condition | None:
    return next((condition for condition in conditions if not condition.holds(data)), None)


def texts_at(data: Any, path: str) -> Iterator[str]:
    """Each plain value at a dotted path. A list stands for its elements, and a key may itself hold dots."""
    if isinstance(data, list):
        for element in data:
            yield from texts_at(element, path)
    elif isinstance(data, dict):
        for key, rest in _splits(path):
            if key in data:
                yield from texts_at(data[key], rest)
    elif not path and data is not None:
        yield as_text(data)


def as_text(value: str | float | bool) -> str:
    """A value as it is written in JSON, without quotes. A whole number has no fraction."""
    if isinstance(value, str):
        return value
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)


@lru_cache(maxsize=1024)
def _splits(path: str) -> tuple[tuple[str, str], ...]:
    parts = path.split(".") if path else []
    return tuple((".".join(parts[:end]), ".".join(parts[end:])) for end in range(1, len(parts) + 1))
