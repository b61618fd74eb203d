"""What the list says about each rule."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Count, Min

from apps.rules.definitions import definitions_of
from apps.rules.models import Rule
from apps.rules.pages.groups import grouped_entries
from apps.rules.sentences import sentence
from apps.rules.services import last_fired
from apps.rules.waiting import held_by_windows
from apps.rules.warnings import Reach
from apps.workspaces.models import Workspace

_NO_EVENT = "Event no longer available"


@dataclass(frozen=True, slots=True)
class Listed:
    rule: Rule
    sentence: str
    fired_at: datetime | None
    # {"events", "until"}
    held: dict[str, Any] | None
    warnings: list[str]


def grouped_rules(workspace: Workspace, rules: Sequence[Rule]) -> list[tuple[str, list[Listed]]]:
    groups = grouped_entries(workspace)
    places = {entry.name: (group, entry.label) for group, entries in groups.items() for entry in entries}
    fired, held, reach = last_fired(workspace), _held(workspace), Reach(workspace)
    listed = defaultdict(list)
    for rule, definition in zip(rules, definitions_of(workspace, rules), strict=True):
        group, label = places.get(rule.event, (_NO_EVENT, ""))
        words = sentence(definition, label)
        listed[group].append(Listed(rule, words, fired.get(rule.pk), held.get(rule.pk), reach.warnings(rule)))
    return [(group, listed[group]) for group in (*groups, _NO_EVENT) if group in listed]


def _held(workspace: Workspace) -> dict[int | None, Any]:
    lines = held_by_windows().filter(workspace=workspace)
    sums = lines.values("policy_id").annotate(events=Count("event", distinct=True), until=Min("due_at"))
    return {one["policy_id"]: one for one in sums}
