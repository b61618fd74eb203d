"""Connects the catalog to the saving of workspaces and people, whose app cannot import this one."""

from django.apps import AppConfig
from django.db.models.signals import post_save


class CatalogConfig(AppConfig):
    name = "apps.catalog"

    def ready(self) -> None:
        from apps.catalog.entries import add_built_in_entries
        from apps.catalog.preferences import follow_time_zone

        post_save.connect(add_built_in_entries, sender="workspaces.Workspace")
        post_save.connect(follow_time_zone, sender="workspaces.Person")
