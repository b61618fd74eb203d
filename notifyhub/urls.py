from django.contrib import admin
from django.urls import include, path

from notifyhub.health import readyz

handler500 = "notifyhub.outages.server_error"

urlpatterns = [
    path("readyz", readyz),
    path("settings/", admin.site.urls),
    path("", include("apps.base.api.urls")),
    path("", include("apps.workspaces.urls")),
    path("", include("apps.workspaces.accounts.urls")),
    path("", include("apps.delivery.urls")),
    path("", include("apps.inbox.urls")),
    path("", include("apps.inbox.pages.urls")),
    path("", include("apps.catalog.urls")),
    path("", include("apps.connectors.urls")),
    path("", include("apps.routing.urls")),
    path("", include("apps.presets.urls")),
    path("", include("apps.rules.urls")),
    path("", include("apps.rules.recipient_pages.urls")),
    path("", include("apps.silences.urls")),
    path("", include("apps.intake.urls")),
    path("", include("apps.explain.urls")),
    path("", include("apps.monitoring.first_steps.urls")),
    path("", include("apps.monitoring.urls")),
]
