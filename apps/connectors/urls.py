"""The addresses of the connectors app, apart from its settings pages."""

from django.urls import include, path

from apps.connectors.api import ConnectorViewSet
from apps.workspaces.api.base import WORKSPACE_PATH, router

api = router()
api.register("connectors", ConnectorViewSet, basename="api-connectors")

urlpatterns = [path(WORKSPACE_PATH, include(api.urls))]
