"""The addresses of the silences app, apart from its settings pages."""

from django.urls import include, path

from apps.silences.api import SilenceViewSet
from apps.workspaces.api.base import WORKSPACE_PATH, router

api = router()
api.register("silences", SilenceViewSet, basename="api-silences")

urlpatterns = [path(WORKSPACE_PATH, include(api.urls))]
