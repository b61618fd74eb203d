from django.apps import AppConfig


class RoutingConfig(AppConfig):
    name = "apps.routing"

    def ready(self) -> None:
        from apps.delivery.channels import channel_renamed
        from apps.routing.renames import follow_renamed_channel

        channel_renamed.connect(follow_renamed_channel)
