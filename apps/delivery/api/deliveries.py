"""The API of the ledger: listing lines, and replaying one."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, status
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.delivery import ledger
from apps.delivery.line_query import LineQuery
from apps.delivery.models import Line, Outcome
from apps.delivery.replay import plan_line_replay, replay_line
from apps.events.reasons import Reason
from apps.workspaces.api.logs import LogViewSet


class AttemptSerializer(serializers.Serializer[Any]):
    at = serializers.DateTimeField()
    duration_seconds = serializers.FloatField(allow_null=True)
    result = serializers.CharField(help_text="delivered, error, rejected, gone, refused or interrupted.")
    status = serializers.IntegerField(allow_null=True, help_text="The HTTP or SMTP status.")
    detail = serializers.CharField(help_text="The start of the answer, or what went wrong.")


class LineSerializer(serializers.Serializer[Line]):
    id = serializers.CharField()
    event = serializers.UUIDField(source="event_id")
    policy = serializers.CharField()
    name = serializers.CharField()
    channel = serializers.CharField(source="channel_name")
    recipient = serializers.CharField(source="username", allow_null=True)
    outcome = serializers.ChoiceField(Outcome.choices)
    reason = serializers.SerializerMethodField()
    detail = serializers.SerializerMethodField()
    attempts = serializers.IntegerField()
    due_at = serializers.DateTimeField(allow_null=True)
    escalation = serializers.BooleanField(source="is_escalation")
    step = serializers.IntegerField(help_text="0 is the first wave, and the escalation's steps count from 1.")
    round = serializers.IntegerField(help_text="1, or higher when an escalation is repeated.")
    replayable = serializers.SerializerMethodField(help_text="Whether a replay would send it now.")
    created_at = serializers.DateTimeField()
    settled_at = serializers.DateTimeField(allow_null=True)

    def get_reason(self, line: Line) -> str | None:
        return line.reason or None

    def get_replayable(self, line: Line) -> bool:
        return line.pk in self.context["going"]

    def get_detail(self, line: Line) -> str:
        """Why the line was skipped, or else the start of its latest answer."""
        if line.reason:
            return str(Reason(line.reason).label)
        return line.history[-1]["detail"] if line.history else ""


class LineWithHistorySerializer(LineSerializer):
    history = AttemptSerializer(many=True)


class DeliveryViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, LogViewSet):
    """The ledger, newest first: a line for each pair of event and target."""

    queryset = Line.objects.none()
    collection, query_class = "deliveries", LineQuery

    def get_queryset(self) -> QuerySet[Line]:
        return ledger.lines_of(self.person, self.workspace)

    def get_serializer_class(self) -> type[LineSerializer]:
        return LineSerializer if self.is_listing else LineWithHistorySerializer

    def get_serializer(self, shown: Any = None, *args: Any, **options: Any) -> Any:
        lines = shown if options.get("many") else [shown] if shown else []
        options["context"] = {**self.get_serializer_context(), "going": plan_line_replay(lines).going}
        return super().get_serializer(shown, *args, **options)

    @extend_schema(request=None, responses={202: LineWithHistorySerializer})
    @action(detail=True, methods=["post"])
    def replay(self, request: Request, **_: str) -> Response:
        """Send a line that failed, was refused, waits for a retry, or was skipped while something was off."""
        line = self.get_object()
        replay_line(self.person, line)
        replayed = self.get_queryset().get(pk=line.pk)
        return Response(self.get_serializer(replayed).data, status=status.HTTP_202_ACCEPTED)
