"""Connects routing to the signals of `delivery`, which lies below it and cannot call it."""

from django.apps import AppConfig


class RoutingConfig(AppConfig):
    name = "apps.routing"

    def ready(self) -> None:
        from apps.delivery.channels import channel_renamed
        from apps.delivery.lanes import asking_for_lanes
        from apps.routing.replays import lanes_of_runners
        from apps.routing.routes import follow_renamed_channel

        channel_renamed.connect(follow_renamed_channel)
        asking_for_lanes.connect(lanes_of_runners)
