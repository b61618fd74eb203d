"""The API of reports."""

from datetime import timedelta
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.reports.period import PeriodQuery, read_period
from apps.reports.selectors import MOST_NOISY, report_for
from apps.workspaces.api.base import WorkspaceViewSet


class _Seconds(serializers.IntegerField):
    def to_representation(self, value: Any) -> int:
        return value // timedelta(seconds=1)


class ReportDaySerializer(serializers.Serializer[Any]):
    day = serializers.DateField()
    alerts = serializers.IntegerField()
    levels = serializers.DictField(
        child=serializers.IntegerField(), help_text="Its alerts, by the highest level that each has had."
    )
    pages = serializers.IntegerField()
    night_pages = serializers.IntegerField()


class DurationsSerializer(serializers.Serializer[Any]):
    alerts = serializers.IntegerField(help_text="How many alerts it has happened to.")
    median_seconds = _Seconds(source="median", allow_null=True)
    p90_seconds = _Seconds(source="p90", allow_null=True, help_text="Nine in ten took no longer than this.")


class TroubleSerializer(serializers.Serializer[Any]):
    alert = serializers.CharField(source="latest.id", help_text="The id of its latest alert.")
    name = serializers.CharField(source="latest.name")
    source = serializers.CharField(source="latest.source")  # type: ignore[assignment]
    subject = serializers.CharField(source="latest.subject")
    title = serializers.CharField(source="latest.title")
    firings = serializers.IntegerField(help_text="The events that opened or joined its alerts.")
    alerts = serializers.IntegerField(help_text="How often it opened.")
    acknowledged = serializers.IntegerField(help_text="How many of its alerts someone acknowledged.")


class PersonsPagesSerializer(serializers.Serializer[Any]):
    person = serializers.CharField(source="person.username")
    time_zone = serializers.CharField(source="person.time_zone")
    active = serializers.BooleanField(help_text="False if they have left or are inactive.")
    pages = serializers.IntegerField()
    night_pages = serializers.IntegerField()


class ReportSerializer(serializers.Serializer[Any]):
    since = serializers.DateField(source="period.since")
    until = serializers.DateField(source="period.until")
    time_zone = serializers.CharField(
        source="period.zone", help_text="Yours. The days are those of this zone."
    )
    complete_since = serializers.DateTimeField(
        allow_null=True, help_text="If the period begins before what is retained: when that begins."
    )
    alerts = serializers.IntegerField(help_text="Those that opened in the period.")
    resolved = serializers.IntegerField(source="to_resolve.alerts", help_text="By their sender or by hand.")
    expired = serializers.IntegerField()
    unresolved = serializers.IntegerField()
    pages = serializers.IntegerField(help_text="Those that went in the period.")
    night_pages = serializers.IntegerField(help_text="Those among them that went in their person's night.")
    time_to_acknowledge = DurationsSerializer(source="to_acknowledge")
    time_to_resolve = DurationsSerializer(source="to_resolve")
    days = ReportDaySerializer(many=True, help_text="Every day of the period, oldest first.")
    noisiest = TroubleSerializer(many=True, help_text=f"The {MOST_NOISY} troubles that fired most often.")
    people = PersonsPagesSerializer(many=True, help_text="Everyone who was paged, most often first.")


class ReportViewSet(WorkspaceViewSet):
    serializer_class = ReportSerializer

    @extend_schema(summary="Report on a period's alerts and pages", parameters=[PeriodQuery])
    def report(self, request: Request, slug: str) -> Response:
        return self.show(report_for(self.member, read_period(request.query_params, self.person.time_zone)))
