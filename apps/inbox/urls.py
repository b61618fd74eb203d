from django.urls import include, path

from apps.inbox.api.attention import AttentionViewSet
from apps.inbox.api.views import InboxViewSet
from apps.workspaces.api.base import WORKSPACE_PATH, router

api = router()
api.register("inbox", InboxViewSet, basename="inbox")

urlpatterns = [
    path(WORKSPACE_PATH, include(api.urls)),
    path("api/notifications/attention", AttentionViewSet.as_view({"get": "bell"})),
    path("api/notifications/attention/acknowledge", AttentionViewSet.as_view({"post": "acknowledge"})),
    path("api/overview", AttentionViewSet.as_view({"get": "overview"})),
]
