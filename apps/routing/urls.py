"""The addresses of the routing app, apart from its settings pages."""

from django.urls import include, path

from apps.routing.api import AutomationViewSet, RoutesViewSet, SourceViewSet
from apps.workspaces.api.base import WORKSPACE_PATH, router

api = router()
api.register("sources", SourceViewSet, basename="api-sources")
api.register("automations", AutomationViewSet, basename="api-automations")

urlpatterns = [
    path(
        f"{WORKSPACE_PATH}routes",
        RoutesViewSet.as_view({"get": "retrieve", "put": "update"}),
        name="api-routes",
    ),
    path(
        f"{WORKSPACE_PATH}routes/replay",
        RoutesViewSet.as_view({"get": "replayable", "post": "replay"}),
        name="api-routes-replay",
    ),
    path(WORKSPACE_PATH, include(api.urls)),
]
