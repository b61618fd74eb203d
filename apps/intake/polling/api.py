from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.connectors.fields import NAME_IN_A_PATH
from apps.connectors.models import Connector, Poll
from apps.intake.polling import poll_now
from apps.workspaces.api.base import WorkspaceViewSet


class PolledSerializer(serializers.ModelSerializer[Poll]):
    class Meta:
        model = Poll
        fields = ["polled_at", "due_at", "error", "failures_in_a_row", "taken", "dropped"]


class PollViewSet(WorkspaceViewSet):
    queryset = Connector.objects.all()
    lookup_field = "name"
    lookup_value_regex = NAME_IN_A_PATH
    serializer_class = PolledSerializer

    def get_queryset(self) -> QuerySet[Connector]:
        return super().get_queryset().filter(workspace=self.workspace)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def poll(self, request: Request, slug: str, name: str) -> Response:
        """Read the outbox now. `error` says what went wrong; `taken` and `dropped` count all polls."""
        return self.show(poll_now(self.person, self.get_object()))
