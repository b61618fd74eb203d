"""Connects the signals on which presets are updated: a migration, and the renaming of a channel."""

from django.apps import AppConfig
from django.db.models.signals import post_migrate


class PresetsConfig(AppConfig):
    name = "apps.presets"

    def ready(self) -> None:
        from apps.delivery.channels import channel_renamed
        from apps.presets.built_in import after_migrating
        from apps.presets.services import follow_renamed_bridge

        # A server migrates each time it starts, so the built-in presets follow each new release.
        post_migrate.connect(after_migrating, sender=self)
        channel_renamed.connect(follow_renamed_bridge)
