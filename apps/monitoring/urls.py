from django.urls import path

from apps.monitoring.api import MetricsView

urlpatterns = [path("metrics", MetricsView.as_view())]
