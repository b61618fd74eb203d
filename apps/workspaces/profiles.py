"""Making, renaming and deleting profiles.

All workspaces share the profiles, so only operators change them, and the changes go to Global's audit log.
"""

from django.db import transaction

from apps.base.errors import Conflict
from apps.workspaces import access, audit, names
from apps.workspaces.access import Actor
from apps.workspaces.models import DEFAULT_PROFILE, Profile, Workspace
from apps.workspaces.settings_version import settings_changed
from apps.workspaces.workspaces import global_workspace


@transaction.atomic
def create_profile(actor: Actor, name: str) -> Profile:
    workspace = _lock_global(actor)
    profile = Profile.objects.create(name=_clean_unused_name(name))
    audit.record(actor, workspace, "profile.create", profile.name)
    settings_changed(workspace)
    return profile


@transaction.atomic
def rename_profile(actor: Actor, profile: Profile, name: str) -> Profile:
    workspace = _lock_global(actor)
    if names.clean_slug(name, attr="name") != profile.name:
        _refuse_default(profile)
        before, profile.name = profile.name, _clean_unused_name(name)
        profile.save()
        audit.record(
            actor, workspace, "profile.update", before, {"name": {"from": before, "to": profile.name}}
        )
        settings_changed(workspace)
    return profile


@transaction.atomic
def delete_profile(actor: Actor, profile: Profile) -> None:
    workspace = _lock_global(actor)
    _refuse_default(profile)
    audit.record(actor, workspace, "profile.delete", profile.name)
    profile.delete()
    settings_changed(workspace)


def _lock_global(actor: Actor) -> Workspace:
    access.require_operator(actor)
    workspace = global_workspace()
    access.lock(workspace)
    return workspace


def _clean_unused_name(name: str) -> str:
    name = names.clean_slug(name, attr="name")
    if Profile.objects.filter(name=name).exists():
        raise Conflict("A profile has this name already. Choose another.", attr="name")
    return name


def _refuse_default(profile: Profile) -> None:
    if profile.name == DEFAULT_PROFILE:
        raise Conflict(f"The profile {DEFAULT_PROFILE} always exists. It cannot be renamed or deleted.")
