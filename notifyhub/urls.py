from django.urls import include, path

urlpatterns = [
    path("", include("apps.base.api.urls")),
    path("", include("apps.workspaces.urls")),
    path("", include("apps.delivery.urls")),
    path("", include("apps.inbox.urls")),
    path("", include("apps.catalog.urls")),
    path("", include("apps.dispatch.urls")),
]
