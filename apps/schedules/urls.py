"""The addresses of the schedules app, apart from its settings pages."""

from django.urls import include, path

from apps.schedules.api import ID, OverrideViewSet, ScheduleViewSet
from apps.workspaces.api.base import WORKSPACE_PATH, router

api = router()
api.register("schedules", ScheduleViewSet, basename="api-schedules")
api.register(
    f"schedules/(?P<schedule_id>{ID})/overrides", OverrideViewSet, basename="api-schedules-overrides"
)

urlpatterns = [
    path(WORKSPACE_PATH, include(api.urls)),
]
