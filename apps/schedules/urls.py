"""The addresses of the schedules app, apart from its settings pages."""

from django.urls import include, path

from apps.schedules.api import ID, OverrideViewSet, ScheduleViewSet
from apps.schedules.pages import cover, oncall
from apps.workspaces.api.base import WORKSPACE_PATH, router

api = router()
api.register("schedules", ScheduleViewSet, basename="api-schedules")
api.register(
    f"schedules/(?P<schedule_id>{ID})/overrides", OverrideViewSet, basename="api-schedules-overrides"
)

urlpatterns = [
    path(WORKSPACE_PATH, include(api.urls)),
    path("oncall", oncall.oncall, name="oncall"),
    path("oncall/<int:schedule_id>/cover", cover.cover, name="oncall-cover"),
    path("oncall/overrides/<int:override_id>/withdraw", oncall.withdraw, name="oncall-overrides-withdraw"),
    path("oncall/feed/<str:token>.ics", oncall.own_shifts, name="oncall-feed"),
    path("oncall/replace-feed", oncall.replace_feed, name="oncall-replace-feed"),
]
