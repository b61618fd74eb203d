from django.urls import include, path

from apps.presets.api.cursors import CursorViewSet
from apps.presets.api.presets import PresetViewSet

_one_preset = PresetViewSet.as_view(
    {"get": "retrieve", "put": "update", "patch": "update", "delete": "destroy"}
)

api = [
    path("cursors", CursorViewSet.as_view({"get": "page"})),
    path("cursors/replay", CursorViewSet.as_view({"post": "replay"})),
    path("presets", PresetViewSet.as_view({"get": "every", "post": "create"})),
    path("presets/<str:name>", _one_preset),
    path("presets/<str:name>/enablement", PresetViewSet.as_view({"put": "switch", "post": "switch"})),
]

urlpatterns = [path("api/notifications/", include(api))]
