"""The addresses of the intake app, apart from its settings pages."""

from django.urls import include, path

from apps.intake.api import EventViewSet, PollViewSet
from apps.workspaces.api.base import WORKSPACE_PATH, router

api = router()
api.register("events", EventViewSet, basename="api-events")
api.register("connectors", PollViewSet, basename="api-connectors")

urlpatterns = [path(WORKSPACE_PATH, include(api.urls))]
