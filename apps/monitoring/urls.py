"""The addresses of the monitoring app, apart from its settings pages."""

from django.urls import path

from apps.monitoring import first_steps
from apps.monitoring.metrics import MetricsView

urlpatterns = [
    path("metrics", MetricsView.as_view(), name="metrics"),
    path("first-steps/<slug>/test-event", first_steps.send_test_event, name="first-steps-test-event"),
    path("first-steps/<slug>/key", first_steps.make_key, name="first-steps-key"),
    path("first-steps/<slug>/dismiss", first_steps.dismiss, name="first-steps-dismiss"),
]
