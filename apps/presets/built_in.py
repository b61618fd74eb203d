"""The presets that every installation has, and how they follow a new release's defaults."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.db import transaction

from apps.base.database import tables_are_current
from apps.events.planning import key_of
from apps.presets.models import Preset
from apps.workspaces import audit
from apps.workspaces.access import System
from apps.workspaces.settings_version import settings_changed
from apps.workspaces.workspaces import global_workspace


@dataclass(frozen=True, slots=True)
class Default:
    # Raise this whenever the default's events or filter change.
    version: int
    events: tuple[str, ...]
    filter: str = ""

    @property
    def content(self) -> dict[str, Any]:
        return {"events": list(self.events), "filter": self.filter, "targets": []}


DEFAULTS: Mapping[str, Default] = {
    "task_terminal": Default(1, ("task.run_*",)),
    "session_unhealthy": Default(1, ("session.unhealthy", "session.hung", "session.recovered")),
    "provider_failure": Default(
        1,
        (
            "provider.auth_required",
            "provider.rate_limited",
            "provider.permission_denied",
            "provider.unavailable",
        ),
    ),
}


def user_modified(preset: Preset) -> bool:
    return preset.built_in and key_of(preset.content) != preset.default_hash


def update_available(preset: Preset) -> bool:
    default = DEFAULTS.get(preset.name)
    return preset.built_in and default is not None and key_of(default.content) != preset.default_hash


def take_default(preset: Preset) -> None:
    default = DEFAULTS[preset.name]
    preset.events, preset.filter, preset.targets = default.content.values()
    preset.built_in, preset.default_version = True, default.version
    preset.default_hash = key_of(default.content)


def after_migrating(plan: object = None, **_: Any) -> None:
    if tables_are_current(plan):
        follow_defaults()


@transaction.atomic
def follow_defaults() -> None:
    """Create the missing built-in presets, and update those that nobody has edited."""
    stored = Preset.objects.select_for_update().in_bulk(list(DEFAULTS), field_name="name")
    for name, default in DEFAULTS.items():
        preset = stored.get(name) or Preset(name=name)
        if preset.pk is None:
            take_default(preset)
            preset.save()
            settings_changed(global_workspace())
        elif update_available(preset) and (not user_modified(preset) or preset.content == default.content):
            before = preset.content
            take_default(preset)
            preset.save()
            changes = audit.difference(before, preset.content)
            audit.record(System.NOTIFYHUB, global_workspace(), "preset.update", name, changes)
            settings_changed(global_workspace())
