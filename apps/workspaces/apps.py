from django.apps import AppConfig
from django.db.models.signals import post_migrate


class WorkspacesConfig(AppConfig):
    name = "apps.workspaces"

    def ready(self) -> None:
        from apps.workspaces.built_in import add_global_and_default_profile

        post_migrate.connect(add_global_and_default_profile, sender=self)
