from django.apps import AppConfig
from django.db.models.signals import post_save


class DeliveryConfig(AppConfig):
    name = "apps.delivery"

    def ready(self) -> None:
        from apps.delivery.built_in import add_personal_channels

        post_save.connect(add_personal_channels, sender="workspaces.Workspace")
