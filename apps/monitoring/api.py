from contextlib import suppress
from typing import Any

from django.db import OperationalError
from django.http import HttpResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from rest_framework.request import Request
from rest_framework.views import APIView

from apps.monitoring.metrics import Metrics
from apps.monitoring.tally import tally
from apps.workspaces import access


class MetricsView(APIView):
    schema = None

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """A scraper need not accept JSON, which only an error is written in."""
        return super().perform_content_negotiation(request, force=True)

    def get(self, request: Any) -> HttpResponse:
        access.require_operator(request.user)
        with suppress(OperationalError):  # A database that is full can still be read.
            tally.save()
        return HttpResponse(generate_latest(Metrics()), content_type=CONTENT_TYPE_PLAIN_0_0_4)
