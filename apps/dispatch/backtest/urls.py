from django.urls import include, path

from apps.dispatch.backtest import views
from apps.dispatch.backtest.api import BacktestViewSet
from apps.workspaces.api.base import WORKSPACE_PATH, router

api = router()
api.register("rules", BacktestViewSet, basename="backtest")

urlpatterns = [
    path(WORKSPACE_PATH, include(api.urls)),
    path("backtest/<slug>", views.backtest, name="backtest"),
]
