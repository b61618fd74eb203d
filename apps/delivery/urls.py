"""The addresses of the delivery app, apart from its settings pages."""

from django.urls import include, path

from apps.delivery.api.channels import ChannelViewSet
from apps.delivery.api.deliveries import DeliveryViewSet
from apps.delivery.api.devices import DeviceViewSet
from apps.delivery.api.phone import ContactViewSet, GatewayViewSet
from apps.delivery.pages import devices
from apps.workspaces.api.base import WORKSPACE_PATH, router

api = router()
api.register("channels", ChannelViewSet, basename="api-channels")
api.register("deliveries", DeliveryViewSet, basename="api-deliveries")
api.register("push-subscriptions", DeviceViewSet, basename="api-push-subscriptions")

installation_api = router()
installation_api.register("gateways", GatewayViewSet, basename="api-gateways")
installation_api.register("me/contacts", ContactViewSet, basename="api-contacts")

urlpatterns = [
    path("api/", include(installation_api.urls)),
    path(WORKSPACE_PATH, include(api.urls)),
    DeliveryViewSet.csv_path(),
    path("preferences/devices", devices.add, name="preferences-devices"),
    path("preferences/devices/setup", devices.setup, name="preferences-devices-setup"),
    path("preferences/devices/<device_id>/remove", devices.remove, name="preferences-devices-remove"),
]
