from django.urls import include, path

from apps.dispatch.api.events import EventViewSet
from apps.workspaces.api.base import WORKSPACE_PATH, router

api = router()
api.register("events", EventViewSet, basename="event")

urlpatterns = [path(WORKSPACE_PATH, include(api.urls))]
