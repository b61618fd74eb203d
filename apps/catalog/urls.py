"""The addresses of the catalog app, apart from its settings pages."""

from django.urls import include, path

from apps.catalog.api import CatalogViewSet, MatrixViewSet, PreferencesViewSet
from apps.catalog.pages.preferences import preferences
from apps.workspaces.api.base import WORKSPACE_PATH, router

api = router()
api.register("catalog", CatalogViewSet, basename="api-catalog")

urlpatterns = [
    path(WORKSPACE_PATH, include(api.urls)),
    path(
        f"{WORKSPACE_PATH}matrix",
        MatrixViewSet.as_view({"get": "retrieve", "patch": "partial_update"}),
        name="api-matrix",
    ),
    path(
        f"{WORKSPACE_PATH}preferences",
        PreferencesViewSet.as_view({"get": "retrieve", "patch": "partial_update"}),
        name="api-preferences",
    ),
    path("preferences", preferences, name="preferences"),
]
