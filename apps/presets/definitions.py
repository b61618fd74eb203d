"""What a preset may hold, and how that is checked.

The API and the form pass their input on unchecked, so both refuse it in the same words.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

from apps.base.documents import UNSTORABLE
from apps.base.errors import Invalid
from apps.delivery.kinds import kind_named
from apps.presets import filters
from apps.presets.models import Preset
from apps.presets.selectors import all_bridges

MOST_PATTERNS = 50
MOST_TARGETS = 20
LONGEST_ROUTE = 512

_NAME = re.compile(r"\w([\w .:-]{0,98}[\w.:-])?")
_PATTERN = re.compile(r"[^\s*]+|[^\s*.]+\.[^\s*]*\*")


def clean(fields: Mapping[str, Any], preset: Preset) -> dict[str, Any]:
    """Check the given fields, and return them as they are stored."""
    cleaners: dict[str, Callable[[Any], Any]] = {
        "name": _name,
        "events": _patterns,
        "filter": _filter,
        "targets": lambda targets: _targets(targets, preset),
    }
    for field in sorted(fields.keys() - cleaners.keys()):
        advice = "Enable or disable it, per profile." if field == "enabled" else f"Use {', '.join(cleaners)}."
        raise Invalid(f"This field cannot be set on a preset. {advice}", attr=field, code="unknown_field")
    return {field: cleaners[field](value) for field, value in fields.items()}


def _name(name: object) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(_marks_as_letters(name)):
        raise Invalid("Name it with up to 100 letters, digits, spaces and . : - _", attr="name")
    return name


def _marks_as_letters(name: str) -> str:
    r"""Replace each combining mark by a letter, for the check of a name.

    Scripts such as Devanagari write vowels as marks. `\w` does not match those, so it would refuse the name.
    """
    return "".join("a" if unicodedata.category(sign).startswith("M") else sign for sign in name[:101])


def _patterns(patterns: object) -> list[str]:
    if not isinstance(patterns, list) or not 0 < len(patterns) <= MOST_PATTERNS:
        raise Invalid(f"List 1 to {MOST_PATTERNS} event names or patterns, as in task.run_*.", attr="events")
    for pattern in patterns:
        if not (isinstance(pattern, str) and is_pattern(pattern.strip())):
            detail = (
                f"{pattern!r:.200} is no pattern. "
                "Give an exact name, or a prefix with a dot in it and one final *, as in task.run_*."
            )
            raise Invalid(detail, attr="events", code="invalid_pattern")
    return list(dict.fromkeys(pattern.strip() for pattern in patterns))


def is_pattern(text: str) -> bool:
    return len(text) <= 200 and text.isprintable() and bool(_PATTERN.fullmatch(text))


def _filter(text: object) -> str:
    if text is not None and not isinstance(text, str):
        raise Invalid("Give the filter as text, as in severity >= warning.", attr="filter")
    filters.parse(text or "")
    return (text or "").strip()


def _targets(targets: object, preset: Preset) -> list[dict[str, str]]:
    if not isinstance(targets, list) or len(targets) > MOST_TARGETS:
        raise Invalid(f"Give a list of up to {MOST_TARGETS} targets.", attr="targets")
    # A target that the preset already has stays valid after its bridge is deleted, so that it does not block
    # other changes. Its sends are skipped.
    kinds = {target["bridge_id"]: "" for target in preset.targets}
    kinds |= all_bridges().values_list("name", "kind")
    return [_target(target, number, kinds) for number, target in enumerate(targets, 1)]


def _target(target: object, number: int, kinds: Mapping[str, str]) -> dict[str, str]:
    def refusal(problem: str, code: str = "invalid_target") -> Invalid:
        return Invalid(f"Target {number} {problem}", attr="targets", code=code)

    if not isinstance(target, Mapping) or target.keys() - {"bridge_id", "canonical_route"}:
        raise refusal("must have a bridge_id and a canonical_route, and nothing else.")
    bridge, route = target.get("bridge_id"), target.get("canonical_route")
    if not isinstance(bridge, str) or bridge not in kinds:
        problem = f"names the bridge {bridge!r:.200}, and Global has no such team channel. Create it first."
        raise refusal(problem, "unknown_bridge")
    if not isinstance(route, str) or not 0 < len(route) <= LONGEST_ROUTE or UNSTORABLE.search(route):
        raise refusal(f"needs a route of 1 to {LONGEST_ROUTE} characters without NUL, such as channel:ops.")
    if problem := kind_named(kinds[bridge]).route_problem(route):
        raise refusal(problem)
    return {"bridge_id": bridge, "canonical_route": route}
