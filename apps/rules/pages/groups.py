"""The events that a rule can be about, in the groups that the list and the form share."""

from collections import defaultdict

from django.utils.text import capfirst

from apps.catalog.models import Entry
from apps.events.models import Audience
from apps.workspaces.models import Workspace

_FLEET = ("Trip", "Stop", "Fleet and GPS", "Delivery windows")


def grouped_entries(workspace: Workspace) -> dict[str, list[Entry]]:
    """By the entry's group, or else its type. The fleet's groups come first."""
    groups = defaultdict(list)
    for entry in workspace.catalog.exclude(audience=Audience.PERSON).order_by("label"):
        groups[entry.group or capfirst(entry.type.replace("_", " "))].append(entry)
    return {name: groups[name] for name in sorted(groups, key=_place)}


def _place(group: str) -> tuple[int, str]:
    return _FLEET.index(group) if group in _FLEET else len(_FLEET), group.casefold()
