from django.urls import include, path

from apps.inbox.api.views import InboxViewSet
from apps.workspaces.api.base import WORKSPACE_PATH, router

api = router()
api.register("inbox", InboxViewSet, basename="inbox")

urlpatterns = [path(WORKSPACE_PATH, include(api.urls))]
