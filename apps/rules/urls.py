from django.urls import include, path

from apps.rules.api.rules import RuleViewSet
from apps.workspaces.api.base import WORKSPACE_PATH, router

api = router()
api.register("rules", RuleViewSet, basename="rules")

urlpatterns = [path(WORKSPACE_PATH, include(api.urls))]
