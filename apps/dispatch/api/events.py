from django.db.models import QuerySet
from django_filters import rest_framework as filters
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from apps.dispatch import pipeline
from apps.dispatch.api import schema
from apps.dispatch.api.answers import answer
from apps.dispatch.api.bodies import LeaveUnread, read_body
from apps.dispatch.api.serializers import EventDetailSerializer, EventSerializer
from apps.dispatch.intake import alerts, cloudevents, documents, native
from apps.dispatch.intake.publishing import Publisher, publisher
from apps.events.models import Audience, Event
from apps.workspaces.api.base import WorkspaceViewSet
from apps.workspaces.models import Key


class EventFilter(filters.FilterSet):
    name = filters.CharFilter()
    source = filters.CharFilter(strip=False)
    subject = filters.CharFilter(strip=False, method="with_subject")

    def with_subject(self, events: QuerySet[Event], _: str, subject: str) -> QuerySet[Event]:
        # A match would give away a private event's subject.
        return events.filter(subject=subject).exclude(audience=Audience.PERSON)


class EventViewSet(ListModelMixin, RetrieveModelMixin, WorkspaceViewSet):
    """What applications told the workspace, newest first."""

    queryset = Event.objects.select_related("to")
    lookup_field = "uid"
    ordering = "-uid"
    filterset_class = EventFilter
    parser_classes = [LeaveUnread]
    publisher: Publisher

    def check_permissions(self, request: Request) -> None:
        key = request.auth if isinstance(request.auth, Key) and request.auth.source else None
        if self.action in ("create", "alertmanager") and (key or request.user.is_authenticated):
            self.publisher = publisher(key or self.person, self.kwargs["slug"])
        else:
            super().check_permissions(request)

    def get_queryset(self) -> QuerySet[Event]:
        return super().get_queryset().filter(workspace=self.workspace)

    def get_serializer_class(self) -> type[EventSerializer]:
        return EventDetailSerializer if self.action == "retrieve" else EventSerializer

    @schema.publishes_events
    def create(self, request: Request, slug: str) -> Response:
        """A bad event is rejected alone. CloudEvents are known by their content type or `ce-` headers."""
        workspace, source, body = self.publisher.workspace, self.publisher.source, read_body(request)
        if cloudevents.recognises(request.headers):
            return answer(pipeline.ingest(workspace, cloudevents.read(request.headers, body, source)))
        document = documents.parse(body)
        return answer(
            pipeline.ingest(workspace, native.read(document, source)), native.ignored_fields(document)
        )

    @schema.publishes_alerts
    @action(detail=False, methods=["post"])
    def alertmanager(self, request: Request, slug: str) -> Response:
        """Each alert becomes one `alert.firing` or `alert.resolved`."""
        events = alerts.read(documents.parse(read_body(request)), self.publisher.source)
        return answer(pipeline.ingest(self.publisher.workspace, events))
