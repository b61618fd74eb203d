from django.urls import include, path

from apps.delivery.api.channels import ChannelViewSet
from apps.delivery.api.deliveries import DeliveryViewSet
from apps.workspaces.api.base import WORKSPACE_PATH, router

api = router()
api.register("channels", ChannelViewSet, basename="channel")
api.register("deliveries", DeliveryViewSet, basename="delivery")

urlpatterns = [path(WORKSPACE_PATH, include(api.urls))]
