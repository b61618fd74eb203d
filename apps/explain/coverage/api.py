"""The API of coverage."""

from typing import Any

from django.utils import timezone
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.explain.coverage import Gap, gaps_of
from apps.workspaces.api.base import WorkspaceViewSet


class GapSpanSerializer(serializers.Serializer[Any]):
    starts_at = serializers.DateTimeField()
    ends_at = serializers.DateTimeField()


class GapCauseSerializer(serializers.Serializer[Any]):
    when = serializers.CharField(help_text="In words, and in your own time zone.")
    why = serializers.CharField()


class GapSerializer(serializers.Serializer[Any]):
    event = serializers.CharField()
    where = serializers.CharField(help_text="Which of those events, in words. It is empty for any.")
    rules = serializers.ListField(child=serializers.CharField(), help_text="The ids of their rules.")
    serious = serializers.BooleanField(help_text="It is false if the gap may well be meant.")
    spans = GapSpanSerializer(many=True)
    causes = GapCauseSerializer(many=True)
    by_matrix = serializers.ListField(
        child=serializers.CharField(), help_text="The channels by which the matrix still sends it."
    )


class CoverageSerializer(serializers.Serializer[Any]):
    gaps = GapSerializer(many=True)


class CoverageViewSet(WorkspaceViewSet):
    serializer_class = CoverageSerializer

    def coverage(self, request: Request, slug: str) -> Response:
        """The hours in the next four weeks in which an event that has a rule would go to nobody at once."""
        with timezone.override(self.person.time_zone):
            gaps = [_described(gap) for gap in gaps_of(self.workspace, timezone.now())]
        return self.show({"gaps": gaps})


def _described(gap: Gap) -> dict[str, Any]:
    return {
        "event": gap.entry.name,
        "where": gap.case.where,
        "rules": [rule.id for rule in gap.rules],
        "serious": gap.is_serious,
        "spans": [{"starts_at": start, "ends_at": end} for start, end in gap.hours.spans],
        "causes": [{"when": one.when, "why": one.why} for one in gap.stretches],
        "by_matrix": gap.by_matrix,
    }
