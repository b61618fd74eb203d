"""Saving and deleting presets. Only operators may, and the changes go in Global's audit log."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction

from apps.base.errors import Conflict
from apps.delivery.models import Channel
from apps.presets import built_in, definitions
from apps.presets.models import Preset
from apps.presets.selectors import describe, get_preset, profile_named
from apps.workspaces import access, audit
from apps.workspaces.access import Actor
from apps.workspaces.models import Workspace
from apps.workspaces.settings_version import settings_changed
from apps.workspaces.workspaces import global_workspace

MOST_PRESETS = 1000


@transaction.atomic
def create_preset(actor: Actor, fields: Mapping[str, Any]) -> Preset:
    home, preset = _lock_as_operator(actor), Preset()
    if Preset.objects.count() >= MOST_PRESETS:
        raise Conflict(f"An installation has {MOST_PRESETS:,} presets at most. Delete one first.")
    _save(preset, {"name": None, "events": None, **fields})
    audit.record(actor, home, "preset.create", preset.name, audit.difference({}, preset.content))
    settings_changed(home)
    return preset


@transaction.atomic
def update_preset(actor: Actor, name: str, fields: Mapping[str, Any]) -> Preset:
    """Change the fields that are given. A list is replaced as a whole."""
    home, preset = _lock_as_operator(actor), get_preset(actor, name)
    if preset.built_in and fields.get("name", name) != name:
        raise Conflict("A built-in preset keeps its name. Create a preset of your own.", attr="name")
    before = {"name": name, **preset.content}
    _save(preset, _without_unchanged(fields, preset))
    if changes := audit.difference(before, {"name": preset.name, **preset.content}):
        audit.record(actor, home, "preset.update", name, changes)
    settings_changed(home)
    return preset


@transaction.atomic
def reset_preset(actor: Actor, name: str, *, keep_targets: bool = False) -> Preset:
    """Give a built-in preset this release's default."""
    home, preset = _lock_as_operator(actor), get_preset(actor, name)
    if not (preset.built_in and name in built_in.DEFAULTS):
        raise Conflict("Only a built-in preset has a default to go back to.")
    before = preset.content
    built_in.take_default(preset)
    if keep_targets:
        preset.targets = before["targets"]
    preset.save()
    audit.record(actor, home, "preset.reset", name, audit.difference(before, preset.content))
    settings_changed(home)
    return preset


@transaction.atomic
def switch_preset(actor: Actor, name: str, profile_name: str | None, enabled: bool) -> Preset:
    home, preset, profile = _lock_as_operator(actor), get_preset(actor, name), profile_named(profile_name)
    if preset.off_in.contains(profile) == enabled:
        (preset.off_in.remove if enabled else preset.off_in.add)(profile)
        action = "preset.enable" if enabled else "preset.disable"
        audit.record(actor, home, action, name, {"profile": profile.name})
        settings_changed(home)
    return preset


@transaction.atomic
def delete_preset(actor: Actor, name: str) -> None:
    """Its lines stay in the ledger, and those that wait are still sent."""
    home, preset = _lock_as_operator(actor), get_preset(actor, name)
    if preset.built_in:
        raise Conflict("A built-in preset cannot be deleted. Disable it instead.", code="built_in")
    preset.delete()
    audit.record(actor, home, "preset.delete", name)
    settings_changed(home)


def follow_renamed_bridge(actor: Actor, channel: Channel, old_name: str, **_: Any) -> None:
    """Update the presets that send to a renamed bridge, since their targets refer to it by name."""
    if not channel.workspace.is_global:
        return
    _lock_as_operator(actor)
    for preset in Preset.objects.order_by("pk"):
        targets = [
            target | {"bridge_id": channel.name} if target["bridge_id"] == old_name else target
            for target in preset.targets
        ]
        if changes := audit.difference({"targets": preset.targets}, {"targets": targets}):
            preset.targets = targets
            preset.save()
            audit.record(actor, channel.workspace, "preset.update", preset.name, changes)
            settings_changed(channel.workspace)


def _lock_as_operator(actor: Actor) -> Workspace:
    """Lock Global, so that changes to presets happen one at a time, and return it."""
    access.require_operator(actor)
    home = global_workspace()
    access.lock(home)
    return home


def _without_unchanged(fields: Mapping[str, Any], preset: Preset) -> Mapping[str, Any]:
    """Drop the fields that only repeat what the API shows.

    A client can then read a preset, edit it and send all of it back, read-only fields included.
    """
    profile = fields.get("profile")
    shown = describe(preset, profile_named(profile if isinstance(profile, str) else None))
    return {field: value for field, value in fields.items() if field not in shown or shown[field] != value}


def _save(preset: Preset, fields: Mapping[str, Any]) -> None:
    for field, value in definitions.clean(fields, preset).items():
        setattr(preset, field, value)
    if Preset.objects.filter(name=preset.name).exclude(pk=preset.pk).exists():
        raise Conflict("Another preset has this name. Choose a different one.", attr="name")
    preset.save()
