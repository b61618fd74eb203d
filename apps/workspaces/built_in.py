from typing import Any

from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from apps.workspaces.models import DEFAULT_PROFILE, GLOBAL, Profile, Workspace


def add_global_and_default_profile(plan: object = None, **_: Any) -> None:
    """Make what every installation has, once its tables are those of today's models."""
    if plan is None or _fully_migrated():
        Workspace.objects.get_or_create(slug=GLOBAL, defaults={"name": "Global"})
        Profile.objects.get_or_create(name=DEFAULT_PROFILE)


def _fully_migrated() -> bool:
    executor = MigrationExecutor(connection)
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())
