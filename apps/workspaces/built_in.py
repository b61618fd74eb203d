from typing import Any

from apps.base.database import tables_are_current
from apps.workspaces.models import DEFAULT_PROFILE, GLOBAL, Profile, Workspace


def add_global_and_default_profile(plan: object = None, **_: Any) -> None:
    """Make what every installation has, once its tables are those of today's models."""
    if tables_are_current(plan):
        Workspace.objects.get_or_create(slug=GLOBAL, defaults={"name": "Global"})
        Profile.objects.get_or_create(name=DEFAULT_PROFILE)
