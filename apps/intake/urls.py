from django.urls import include, path

from apps.intake.api import EventViewSet, PollViewSet
from apps.workspaces.api.base import WORKSPACE_PATH, router

api = router()
api.register("events", EventViewSet, basename="event")
api.register("connectors", PollViewSet, basename="outbox")

urlpatterns = [path(WORKSPACE_PATH, include(api.urls))]
