"""Connects the app's signal handlers when Django starts."""

from django.apps import AppConfig
from django.db.models.signals import post_migrate


class WorkspacesConfig(AppConfig):
    name = "apps.workspaces"

    def ready(self) -> None:
        from axes.signals import user_locked_out

        from apps.workspaces.bootstrap import add_global_and_default_profile
        from apps.workspaces.sign_in import announce_lockout

        post_migrate.connect(add_global_and_default_profile, sender=self)
        user_locked_out.connect(announce_lockout)
