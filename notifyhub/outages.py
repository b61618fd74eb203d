"""A page's answer when the database is out of reach or its disk is full. The API has its own."""

import sys

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.views import defaults

from apps.base.api.errors import RETRY_AFTER_SECONDS
from apps.base.outages import OUTAGES


def server_error(request: HttpRequest) -> HttpResponse:
    """Django calls this while it handles the error, whether a view raised it or a middleware."""
    if not isinstance(sys.exception(), OUTAGES):
        return defaults.server_error(request)
    return HttpResponse(
        render_to_string("503.html"), status=503, headers={"Retry-After": RETRY_AFTER_SECONDS}
    )
