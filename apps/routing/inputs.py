"""What a tool's input may hold. Whether it suits the tool is for the tool's connector to say."""

import json
from collections.abc import Mapping
from typing import Any

from rest_framework import serializers

from apps.base.documents import UNSTORABLE
from apps.routing import placeholders
from apps.routing.policy import POST, POST_SCHEMA

MOST_KIB = 16
MOST_LEVELS = 10
# Each may become an event's whole body, so this bounds the size of a call.
MOST_PLACEHOLDERS = 50
_LARGEST_NUMBER = 2**63


class Input(serializers.JSONField):
    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, dict):
            raise serializers.ValidationError('Send a JSON object, such as {"text": "{{title}}"}.')
        _check_size(data)
        _check_values(data, MOST_LEVELS)
        _check_placeholders(data)
        return data


def post_fault(given: Mapping[str, Any]) -> str:
    """What is wrong with an input of the built-in tool; empty if nothing is."""
    if given.keys() - POST_SCHEMA["properties"].keys():
        return f"{POST} takes only channel, title and body."
    if not all(isinstance(value, str) for value in given.values()):
        return f"The channel, title and body of {POST} are text. Put them in quotes."
    return "" if given.get("channel") else f"{POST} needs a channel. Name a team channel."


def _check_size(given: Any) -> None:
    """Stops at the limit, however large the input is."""
    size = 0
    try:
        for piece in json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).iterencode(given):
            size += len(piece.encode(errors="replace"))
            if size > MOST_KIB * 1024:
                raise serializers.ValidationError(
                    f"An input holds {MOST_KIB} KiB at most. Shorten it.", "too_large"
                )
    except RecursionError:
        raise _too_deep() from None


def _check_values(value: Any, levels_left: int) -> None:
    if isinstance(value, dict | list):
        if not levels_left:
            raise _too_deep()
        for part in placeholders.parts_of(value):
            _check_values(part, levels_left - 1)
    elif isinstance(value, str) and UNSTORABLE.search(value):
        raise serializers.ValidationError("The input holds NUL or a lone surrogate. Take it out.")
    elif isinstance(value, int | float) and not abs(value) <= _LARGEST_NUMBER:
        raise serializers.ValidationError("The input holds a number that is out of range. Put it in quotes.")


def _too_deep() -> serializers.ValidationError:
    return serializers.ValidationError(
        f"An input is nested {MOST_LEVELS} levels deep at most. Flatten it.", "too_deep"
    )


def _check_placeholders(given: Any) -> None:
    names = list(placeholders.placeholders_in(given))
    if unknown := [name for name in names if name not in placeholders.NAMES]:
        known = ", ".join(map(_braced, placeholders.NAMES))
        raise serializers.ValidationError(
            f"{_braced(unknown[0][:60])} is no placeholder. Use {known}.", "unknown_placeholder"
        )
    if len(names) > MOST_PLACEHOLDERS:
        raise serializers.ValidationError(f"Use {MOST_PLACEHOLDERS} placeholders at most in one input.")


def _braced(name: str) -> str:
    return "{{" + name + "}}"
