"""The addresses of the reports app, apart from its settings page."""

from django.urls import path

from apps.reports.api import ReportViewSet
from apps.workspaces.api.base import WORKSPACE_PATH

urlpatterns = [path(f"{WORKSPACE_PATH}reports", ReportViewSet.as_view({"get": "report"}), name="api-reports")]
