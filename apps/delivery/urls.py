from django.urls import include, path

from apps.delivery.api.channels import ChannelViewSet
from apps.delivery.api.deliveries import DeliveryViewSet
from apps.delivery.api.devices import DeviceViewSet
from apps.workspaces.api.base import WORKSPACE_PATH, router

api = router()
api.register("channels", ChannelViewSet, basename="channel")
api.register("deliveries", DeliveryViewSet, basename="delivery")
api.register("push-subscriptions", DeviceViewSet, basename="push-subscription")

urlpatterns = [path(WORKSPACE_PATH, include(api.urls))]
