"""What an event's data has held lately, for someone who writes conditions on it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from apps.events.matching import as_text
from apps.events.models import Audience, Event
from apps.workspaces.directory import load_directory
from apps.workspaces.models import Workspace

EVENTS_READ = 50
_NODES_READ = 300
_MOST_PATHS, _MOST_VALUES, _LONGEST = 60, 12, 100


@dataclass(frozen=True, slots=True)
class Suggestion:
    path: str
    # The commonest first.
    values: list[str]
    names_people: bool


def suggestions_for(workspace: Workspace, name: str) -> list[Suggestion]:
    seen = _recent_values(workspace, name)
    people = load_directory(workspace.pk)
    return [
        Suggestion(
            path,
            [value for value, _ in seen[path].most_common(_MOST_VALUES)],
            any("@" in value or people.find(value) for value in seen[path]),
        )
        for path in sorted(sorted(seen, key=lambda path: -seen[path].total())[:_MOST_PATHS])
    ]


def _recent_values(workspace: Workspace, name: str) -> dict[str, Counter[str]]:
    # Personal events are dropped after the limit, so that a run of them cannot lengthen the search.
    recent = Event.objects.filter(workspace=workspace, name=name).order_by("-uid")[:EVENTS_READ]
    seen: dict[str, Counter[str]] = defaultdict(Counter)
    for audience, data in recent.values_list("audience", "data"):
        for path, node in () if audience == Audience.PERSON else islice(_nodes(data), _NODES_READ):
            if isinstance(node, str | int | float) and _is_short(path) and _is_short(as_text(node)):
                seen[path][as_text(node)] += 1
    return seen


def _nodes(data: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    yield path, data
    if isinstance(data, list):
        for element in data:
            yield from _nodes(element, path)
    elif isinstance(data, dict):
        for key, value in data.items():
            yield from _nodes(value, f"{path}.{key}" if path else key)


def _is_short(text: str) -> bool:
    return 0 < len(text) <= _LONGEST and text.isprintable()
