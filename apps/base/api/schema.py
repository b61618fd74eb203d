"""What the OpenAPI page says of every operation."""

import re
from typing import Any

from drf_spectacular import openapi
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse
from rest_framework import serializers


class ProblemSerializer(serializers.Serializer[Any]):
    code = serializers.CharField(help_text="Stable, for programs.")
    detail = serializers.CharField(help_text="What is wrong and what to do, for people.")
    attr = serializers.CharField(allow_null=True, help_text="The field at fault, as a dotted path.")


class ErrorsSerializer(serializers.Serializer[Any]):
    errors = ProblemSerializer(many=True)  # type: ignore[assignment]


_ERRORS = {
    "4XX": "Refused: bad input (400), no valid key (401), above your role (403), not there or not yours "
    "(404), at odds with what is stored (409), changed meanwhile (412) or too large (413).",
    "503": "Busy, or the database is out of reach. Send it again after `Retry-After` seconds.",
}


class AutoSchema(openapi.AutoSchema):
    def get_override_parameters(self) -> list[Any]:
        """Whatever stands in a path is an opaque string."""
        names = re.findall(r"\{(\w+)\}", self.path)
        return [*(OpenApiParameter(name, str, "path") for name in names), *super().get_override_parameters()]

    def get_tags(self) -> list[str]:
        """Group by collection, since nearly every path begins with the workspace."""
        return [re.sub(r"^/(api/)?(workspaces/\{\w+\}/)?", "", self.path).partition("/")[0]]

    def _get_response_bodies(self, direction: Any = "response") -> Any:
        errors = {
            status: self._get_response_for_code(OpenApiResponse(ErrorsSerializer, meaning), status)
            for status, meaning in _ERRORS.items()
        }
        return errors | super()._get_response_bodies(direction)
