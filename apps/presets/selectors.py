"""Reads presets, and the profiles and bridges that they refer to."""

from typing import Any

from django.db.models import QuerySet

from apps.base.documents import UNSTORABLE
from apps.base.errors import Invalid, NotFound
from apps.delivery.models import Channel
from apps.events.planning import PERSONAL_CHANNELS
from apps.presets import built_in
from apps.presets.models import Preset
from apps.workspaces import access
from apps.workspaces.access import Actor
from apps.workspaces.models import DEFAULT_PROFILE, GLOBAL, Profile


def list_presets(actor: Actor) -> list[Preset]:
    access.require_operator(actor)
    return list(Preset.objects.order_by("-built_in", "name").prefetch_related("off_in"))


def get_preset(actor: Actor, name: str) -> Preset:
    access.require_operator(actor)
    if UNSTORABLE.search(name) or not (preset := Preset.objects.filter(name=name).first()):
        raise NotFound("There is no preset of this name. The list of presets has the names.")
    return preset


def profile_named(name: str | None) -> Profile:
    name = (name or DEFAULT_PROFILE).strip().lower()
    if UNSTORABLE.search(name) or not (profile := Profile.objects.filter(name=name).first()):
        detail = "There is no such profile. Check its name, or create it first."
        raise Invalid(detail, attr="profile", code="unknown_profile")
    return profile


def describe(preset: Preset, profile: Profile) -> dict[str, Any]:
    """Return a preset as the API shows it. Only `enabled` depends on the profile."""
    return {
        "name": preset.name,
        **preset.content,
        "profile": profile.name,
        "enabled": profile not in preset.off_in.all(),
        "built_in": preset.built_in,
        "default_version": preset.default_version,
        "default_hash": preset.default_hash or None,
        "user_modified": built_in.user_modified(preset),
        "default_update_available": built_in.update_available(preset),
    }


def all_bridges() -> QuerySet[Channel]:
    """A bridge is a team channel in Global."""
    return Channel.objects.filter(workspace__slug=GLOBAL).exclude(kind__in=PERSONAL_CHANNELS).order_by("name")
