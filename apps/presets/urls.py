"""The addresses of the presets app, apart from its settings pages."""

from django.urls import path

from apps.presets.api import CursorViewSet, PresetViewSet

_one_preset = PresetViewSet.as_view(
    {"get": "retrieve", "put": "update", "patch": "update", "delete": "destroy"}
)

urlpatterns = [
    path("api/notifications/cursors", CursorViewSet.as_view({"get": "page"}), name="api-cursors"),
    path(
        "api/notifications/cursors/replay",
        CursorViewSet.as_view({"post": "replay"}),
        name="api-cursors-replay",
    ),
    path(
        "api/notifications/presets",
        PresetViewSet.as_view({"get": "every", "post": "create"}),
        name="api-presets-list",
    ),
    path("api/notifications/presets/<str:name>", _one_preset, name="api-presets-detail"),
    path(
        "api/notifications/presets/<str:name>/enablement",
        PresetViewSet.as_view({"put": "switch", "post": "switch"}),
        name="api-presets-enablement",
    ),
]
