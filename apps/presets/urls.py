from django.urls import include, path

from apps.presets.api.cursors import CursorViewSet
from apps.presets.api.presets import PresetViewSet

_ONE_PRESET = {"get": "retrieve", "put": "update", "patch": "update", "delete": "destroy"}

api = [
    path("cursors", CursorViewSet.as_view({"get": "page"})),
    path("cursors/replay", CursorViewSet.as_view({"post": "replay"})),
    path("presets", PresetViewSet.as_view({"get": "every", "post": "create"})),
    path("presets/<str:name>", PresetViewSet.as_view(_ONE_PRESET)),
    path("presets/<str:name>/enablement", PresetViewSet.as_view({"put": "switch", "post": "switch"})),
]

urlpatterns = [path("api/notifications/", include(api))]
