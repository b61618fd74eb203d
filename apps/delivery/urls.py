"""The addresses of the delivery app, apart from its settings pages."""

from django.urls import include, path

from apps.delivery.api.channels import ChannelViewSet
from apps.delivery.api.deliveries import DeliveryViewSet
from apps.delivery.api.devices import DeviceViewSet
from apps.delivery.pages import devices
from apps.workspaces.api.base import WORKSPACE_PATH, router

api = router()
api.register("channels", ChannelViewSet, basename="api-channels")
api.register("deliveries", DeliveryViewSet, basename="api-deliveries")
api.register("push-subscriptions", DeviceViewSet, basename="api-push-subscriptions")

urlpatterns = [
    path(WORKSPACE_PATH, include(api.urls)),
    DeliveryViewSet.csv_path(),
    path("preferences/devices", devices.add, name="preferences-devices"),
    path("preferences/devices/setup", devices.setup, name="preferences-devices-setup"),
    path("preferences/devices/<device_id>/remove", devices.remove, name="preferences-devices-remove"),
]
