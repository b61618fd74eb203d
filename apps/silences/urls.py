from django.urls import include, path

from apps.silences.api import SilenceViewSet
from apps.workspaces.api.base import WORKSPACE_PATH, router

api = router()
api.register("silences", SilenceViewSet, basename="silence")

urlpatterns = [path(WORKSPACE_PATH, include(api.urls))]
