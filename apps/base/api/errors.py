"""Every error of the API as `{"errors": [{"code", "detail", "attr"}]}`."""

from dataclasses import asdict
from typing import Any

from drf_standardized_errors.handler import exception_handler
from rest_framework.response import Response

from apps.base.errors import Refusal


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, Refusal):
        return Response({"errors": [asdict(error.problem)]}, status=error.status)
    response = exception_handler(error, context)  # type: ignore[arg-type]
    if response is not None:
        del response.data["type"]
    return response
