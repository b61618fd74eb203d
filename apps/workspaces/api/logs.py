"""What the lists that grow with time share: a filter by time, and a CSV file of all that matches.

A list's filters are one `LogQuery`. Its API, its file and its page all use that, so they cannot disagree.
"""

from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from typing import Any, ClassVar
from zoneinfo import ZoneInfo

from django.db.models import Q
from django.http import StreamingHttpResponse
from django.urls import URLPattern, path
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework import serializers
from rest_framework.request import Request

from apps.base import csv_files, keyset
from apps.base.api.serializers import MomentInQuery, checked
from apps.workspaces.api.base import WORKSPACE_PATH, WorkspaceViewSet
from apps.workspaces.models import Member

# Days beyond these hold no rows, and their start may be a time that Python does not have.
_FIRST_DAY, _LAST_DAY = date(1970, 1, 1), date(9000, 1, 1)


class _Bound(MomentInQuery):
    """A time, or a day in the reader's zone. The day is inside the span, whichever end it is."""

    default_error_messages = {
        "invalid": "Give a day such as 2027-01-04, or a time with its offset, such as 2027-01-04T09:00:00Z."
    }

    def to_internal_value(self, value: Any) -> datetime:
        try:
            day = min(max(date.fromisoformat(value.strip()), _FIRST_DAY), _LAST_DAY)
        except ValueError:
            return super().to_internal_value(value)
        if self.field_name == "until":
            day += timedelta(days=1)
        return datetime.combine(day, time.min, ZoneInfo(self.context["time_zone"])).astimezone(UTC)


class LogQuery(serializers.Serializer[Any]):
    """A subclass adds its filters as fields, and says in `condition` which rows pass them."""

    since = _Bound(required=False, help_text="Only from this time on, or from this day in your time zone.")
    until = _Bound(required=False, help_text="Only before this time, or up to the end of this day.")

    # The filters that have an index of their own, which is not in the list's order.
    selective: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def read(cls, query: Any, member: Member) -> keyset.Selection:
        """A bad filter is refused with its name."""
        asked = checked(cls(data=query, context={"time_zone": member.person.time_zone}))
        return keyset.Selection(
            cls.condition(member, **asked), few=not asked.keys().isdisjoint(cls.selective)
        )

    @staticmethod
    def condition(member: Member, /, **asked: Any) -> Q:
        raise NotImplementedError

    def validate(self, asked: dict[str, Any]) -> dict[str, Any]:
        if "since" in asked and "until" in asked and asked["until"] < asked["since"]:
            raise serializers.ValidationError({"until": "This is before `since`. Give a later time."})
        return asked


def within(field: str, since: object, until: object) -> Q:
    """From `since` on and before `until`. Either may be None."""
    bounds = {f"{field}__gte": since, f"{field}__lt": until}
    return Q(**{lookup: bound for lookup, bound in bounds.items() if bound is not None})


class LogViewSet(WorkspaceViewSet):
    """The file has the rights, the rows and the serializer of the list. `csv_path` gives it an address."""

    query_class: ClassVar[type[LogQuery]]
    # The last part of the list's address.
    collection: ClassVar[str]
    ordering = "-pk"

    @classmethod
    def csv_path(cls) -> URLPattern:
        view = cls.as_view({"get": "export"}, detail=False)
        return path(f"{WORKSPACE_PATH}{cls.collection}.csv", view, name=f"api-{cls.collection}-csv")

    @property
    def is_listing(self) -> bool:
        return self.action in ("list", "export")

    @cached_property
    def selection(self) -> keyset.Selection:
        return self.query_class.read(self.request.query_params, self.member)

    def paginate_queryset(self, rows: Any) -> Any:
        selected = rows.filter(self.selection.condition)
        with keyset.along_an_index(unless=self.selection.few):
            return super().paginate_queryset(selected)

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """The file is CSV and its errors are JSON, whatever the client accepts."""
        return super().perform_content_negotiation(request, force or self.action == "export")

    @extend_schema(
        responses={(200, csv_files.MEDIA_TYPE): OpenApiResponse(str, "Named as the list's fields.")}
    )
    def export(self, request: Request, slug: str) -> StreamingHttpResponse:
        """All of the list that passes the filters, newest first, as one CSV file."""
        batches = keyset.newest_first(self.get_queryset(), self.selection)
        columns = list(self.get_serializer_class()().fields)  # type: ignore[attr-defined]
        return csv_files.download(f"{slug}-{self.collection}.csv", columns, map(self._records, batches))

    def _records(self, batch: list[Any]) -> Any:
        serializer = self.get_serializer(batch, many=True)
        # A serializer refers to itself, so all that it holds would pile up until the garbage collector runs.
        serializer.instance = serializer.child.instance = None  # type: ignore[attr-defined]
        return serializer.to_representation(batch)
