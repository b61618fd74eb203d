"""Profiles are installation-wide, so operators keep them and Global's audit log tells of them."""

from django.db import transaction

from apps.base.errors import Conflict
from apps.workspaces import access, audit, names
from apps.workspaces.access import Actor
from apps.workspaces.models import DEFAULT_PROFILE, Profile, Workspace
from apps.workspaces.settings_version import settings_changed
from apps.workspaces.workspaces import global_workspace


@transaction.atomic
def create_profile(actor: Actor, name: str) -> Profile:
    home = _begin(actor)
    profile = Profile.objects.create(name=_free(name))
    audit.record(actor, home, "profile.create", profile.name)
    settings_changed(home)
    return profile


@transaction.atomic
def rename_profile(actor: Actor, profile: Profile, name: str) -> Profile:
    home = _begin(actor)
    if names.clean_slug(name, attr="name") != profile.name:
        _refuse_default(profile)
        before, profile.name = profile.name, _free(name)
        profile.save()
        audit.record(actor, home, "profile.update", before, {"name": {"from": before, "to": profile.name}})
        settings_changed(home)
    return profile


@transaction.atomic
def delete_profile(actor: Actor, profile: Profile) -> None:
    home = _begin(actor)
    _refuse_default(profile)
    audit.record(actor, home, "profile.delete", profile.name)
    profile.delete()
    settings_changed(home)


def _begin(actor: Actor) -> Workspace:
    access.require_operator(actor)
    home = global_workspace()
    access.lock(home)
    return home


def _free(name: str) -> str:
    name = names.clean_slug(name, attr="name")
    if Profile.objects.filter(name=name).exists():
        raise Conflict("A profile has this name already. Choose another.", attr="name")
    return name


def _refuse_default(profile: Profile) -> None:
    if profile.name == DEFAULT_PROFILE:
        raise Conflict(f"The profile {DEFAULT_PROFILE} always exists. It cannot be renamed or deleted.")
