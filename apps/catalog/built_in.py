"""The entries that every workspace starts with."""

import json
from functools import cache
from importlib.resources import files
from typing import Any

from apps.catalog.models import Entry
from apps.events.levels import read_level
from apps.workspaces.models import Workspace


@cache
def _definitions() -> list[dict[str, Any]]:
    listed = json.loads(files("apps.catalog").joinpath("built_in.json").read_bytes())
    return [{**fields, "level": read_level(fields["level"]), "built_in": True} for fields in listed]


def add_built_in_entries(instance: Workspace, created: bool, raw: bool, **_: Any) -> None:
    if created and not raw:
        Entry.objects.bulk_create(Entry(workspace=instance, **fields) for fields in _definitions())
