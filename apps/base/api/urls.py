"""The addresses of the API's schema and its reference."""

from django.urls import path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

urlpatterns = [
    path("api/schema", SpectacularAPIView.as_view(), name="api-schema"),
    # The split view has no inline script, so it works under a Content-Security-Policy.
    path("api/docs", SpectacularSwaggerSplitView.as_view(url_name="api-schema"), name="api-docs"),
]
