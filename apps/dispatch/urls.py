from django.urls import include, path

from apps.dispatch.api.events import EventViewSet
from apps.dispatch.explain.api import ExplainViewSet
from apps.dispatch.explain.pages.views import why
from apps.dispatch.polling.api import PollViewSet
from apps.dispatch.silences.api import SilenceViewSet
from apps.workspaces.api.base import WORKSPACE_PATH, router

api = router()
api.register("events", EventViewSet, basename="event")
api.register("explain", ExplainViewSet, basename="explain")
api.register("connectors", PollViewSet, basename="outbox")
api.register("silences", SilenceViewSet, basename="silence")

urlpatterns = [path(WORKSPACE_PATH, include(api.urls)), path("why", why)]
