"""The addresses of the alerts app."""

from django.urls import include, path

from apps.alerts.api import AlertViewSet
from apps.alerts.pages import alert, event_link, item, link, listing, several
from apps.workspaces.api.base import WORKSPACE_PATH, router

api = router()
api.register("alerts", AlertViewSet, basename="api-alerts")

urlpatterns = [
    path(WORKSPACE_PATH, include(api.urls)),
    AlertViewSet.csv_path(),
    path("acknowledge/<str:token>", link.acknowledge, name="acknowledge"),
    path("inbox/<item_id>/acknowledge", item.acknowledge, name="inbox-acknowledge"),
    path("alerts", listing.alerts, name="alerts"),
    path("alerts/rows", listing.rows, name="alerts-rows"),
    path("alerts/act", several.act, name="alerts-act"),
    path("inbox/<uuid:uid>", event_link.follow, name="inbox-event"),
    path("alerts/<alert_id>", alert.alert, name="alert"),
]
