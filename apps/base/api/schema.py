"""What the OpenAPI page says of every operation."""

import re
from typing import Any

from drf_spectacular import openapi
from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers


class ProblemSerializer(serializers.Serializer[Any]):
    code = serializers.CharField(help_text="Stable, for programs.")
    detail = serializers.CharField(help_text="What is wrong and what to do, for people.")
    attr = serializers.CharField(allow_null=True, help_text="The field at fault, as a dotted path.")


class ErrorsSerializer(serializers.Serializer[Any]):
    errors = ProblemSerializer(many=True)  # type: ignore[assignment]


_ERRORS = {
    "4XX": "Refused: bad input (400), no valid key (401), above your role (403), not there or not yours "
    "(404), at odds with what is stored (409), changed meanwhile (412), too large (413) or too often (429).",
    "503": "Busy, or the database is out of reach. Send it again after `Retry-After` seconds.",
}


class AutoSchema(openapi.AutoSchema):
    def get_override_parameters(self) -> list[Any]:
        """Every parameter in a path is described as a string, ids included. A log adds its filters."""
        names = re.findall(r"\{(\w+)\}", self.path)
        filters = [self.view.query_class] if getattr(self.view, "is_listing", False) else []  # type: ignore[attr-defined]
        in_path = [OpenApiParameter(name, str, "path") for name in names]
        return [*in_path, *filters, *super().get_override_parameters()]

    def get_operation_id(self) -> str:
        """Generators of clients make a function's name of it, which cannot hold the dot of `audit.csv`."""
        return super().get_operation_id().replace(".", "_")

    def get_tags(self) -> list[str]:
        """Group by collection, since nearly every path begins with the workspace."""
        below = re.sub(r"^/(api/)?(workspaces/\{\w+\}/)?", "", self.path)
        return [below.partition("/")[0].removesuffix(".csv")]

    def get_operation(self, *args: Any, **kwargs: Any) -> Any:
        """Any operation can answer with an error."""
        if operation := super().get_operation(*args, **kwargs):
            schema = self.resolve_serializer(ErrorsSerializer(), "response").ref
            content = {media_type: {"schema": schema} for media_type in self.map_renderers("media_type")}
            errors = {status: {"content": content, "description": text} for status, text in _ERRORS.items()}
            operation["responses"] = errors | operation["responses"]
        return operation
