"""Checks the stamps of items after each `migrate`, in case the database was restored."""

from django.apps import AppConfig
from django.db.models.signals import post_migrate


class InboxConfig(AppConfig):
    name = "apps.inbox"

    def ready(self) -> None:
        from apps.inbox.snapshots import restamp_after_restore

        post_migrate.connect(restamp_after_restore, sender=self)
