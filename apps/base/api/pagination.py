"""How the API cuts a list into pages."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db import DataError
from rest_framework import exceptions
from rest_framework.pagination import CursorPagination
from rest_framework.response import Response

from apps.base.errors import Invalid


class Pages(CursorPagination):
    """`{results, next}`, by cursor, so a late page costs what the first does. Views may set `ordering`."""

    page_size = 100
    page_size_query_param = "limit"
    max_page_size = 1000

    def paginate_queryset(self, queryset: Any, request: Any, view: Any = None) -> list[Any] | None:
        try:
            return super().paginate_queryset(queryset, request, view)
        except (exceptions.NotFound, ValueError, OverflowError, ValidationError, DataError):
            # DRF puts a cursor's position into the query unchecked, so a made-up cursor fails only there.
            if not request.query_params.get(self.cursor_query_param):
                raise
            raise Invalid("This is no cursor of this list. Follow `next` as it is.", attr="cursor") from None

    def get_page_size(self, request: Any) -> int:
        limit = request.query_params.get("limit", "").strip() or str(self.page_size)
        if not (limit.isdecimal() and len(limit) < 10 and 1 <= int(limit) <= self.max_page_size):
            raise Invalid(f"Give a whole number from 1 to {self.max_page_size}.", attr="limit")
        return int(limit)

    def get_ordering(self, request: Any, queryset: Any, view: Any) -> tuple[str, ...]:
        return (getattr(view, "ordering", "pk"),)

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.get_next_link()})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        following = {"type": "string", "format": "uri", "nullable": True}
        return {
            "type": "object",
            "required": ["results", "next"],
            "properties": {"results": schema, "next": following},
        }
