from django.apps import AppConfig
from django.db.models.signals import post_save


class CatalogConfig(AppConfig):
    name = "apps.catalog"

    def ready(self) -> None:
        from apps.catalog.built_in import add_built_in_entries

        post_save.connect(add_built_in_entries, sender="workspaces.Workspace")
