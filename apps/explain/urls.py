"""The addresses of the explain app, apart from its settings pages."""

from django.urls import include, path

from apps.explain.api import BacktestViewSet, ExplainViewSet
from apps.explain.coverage.api import CoverageViewSet
from apps.explain.pages.backtest import backtest
from apps.explain.pages.coverage import coverage
from apps.explain.pages.explain import why
from apps.workspaces.api.base import WORKSPACE_PATH, router

api = router()
api.register("explain", ExplainViewSet, basename="api-explain")
api.register("rules", BacktestViewSet, basename="api-rules")

urlpatterns = [
    path(WORKSPACE_PATH, include(api.urls)),
    path(
        f"{WORKSPACE_PATH}rules/coverage",
        CoverageViewSet.as_view({"get": "coverage"}),
        name="api-rules-coverage",
    ),
    path("why", why, name="why"),
    path("backtest/<slug>", backtest, name="backtest"),
    path("coverage/<slug>", coverage, name="coverage"),
    path("coverage/<slug>/<int:rule_id>", coverage, name="coverage-rule"),
]
