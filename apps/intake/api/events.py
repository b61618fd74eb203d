from typing import Any

from django.db.models import QuerySet
from django_filters import rest_framework as filters
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from apps.dispatch import pipeline
from apps.events.models import Audience, Event
from apps.intake.api import schema
from apps.intake.api.bodies import LeaveUnread, read_body
from apps.intake.api.serializers import EventDetailSerializer, EventSerializer
from apps.intake.publishing import Publisher, publisher
from apps.intake.submissions import Post, authorization_of, read_submission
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

    def perform_authentication(self, request: Request) -> None:
        if self._is_from_a_sender:
            request.META["HTTP_AUTHORIZATION"] = authorization_of(request.headers, request.query_params)
        super().perform_authentication(request)

    def check_permissions(self, request: Request) -> None:
        key = request.auth if isinstance(request.auth, Key) and request.auth.source else None
        if self._is_from_a_sender and (key or request.user.is_authenticated):
            self.publisher = publisher(key or self.person, self.kwargs["slug"])
        # A method that has no action goes on to its 405, and the handshake needs no key.
        elif self.action and not self._is_handshake:
            super().check_permissions(request)

    def options(self, request: Request, *args: Any, **kwargs: Any) -> Response:  # type: ignore[override]
        """A CloudEvents sender asks whether it may deliver here. The key of each delivery decides that."""
        if self._is_handshake:
            return Response(headers={"WebHook-Allowed-Origin": "*", "WebHook-Allowed-Rate": "*"})
        return super().options(request, *args, **kwargs)

    def get_queryset(self) -> QuerySet[Event]:
        return super().get_queryset().filter(workspace=self.workspace)

    def get_serializer_class(self) -> type[EventSerializer]:
        return EventDetailSerializer if self.action == "retrieve" else EventSerializer

    @schema.publishes_events
    def create(self, request: Request, slug: str) -> Response:
        """A bad event is rejected alone. CloudEvents are known by their content type or `ce-` headers.

        A sender that can set no header may give its key in the query, as `access_token`. There `ignore` names
        the CloudEvents extensions to leave unread. With `Prefer: reply`, a CloudEvent's 202 has no body.
        """
        return self._publish(request, alerts=False)

    @schema.publishes_alerts
    @action(detail=False, methods=["post", "put"])
    def alertmanager(self, request: Request, slug: str) -> Response:
        """Each alert becomes one `alert.firing` or `alert.resolved`."""
        return self._publish(request, alerts=True)

    @property
    def _is_handshake(self) -> bool:
        asks = self.request.method == "OPTIONS" and "WebHook-Request-Origin" in self.request.headers
        return asks and not self.detail

    @property
    def _is_from_a_sender(self) -> bool:
        return self.action in ("create", "alertmanager") or self._is_handshake

    def _publish(self, request: Request, *, alerts: bool) -> Response:
        post = Post(self.kwargs["slug"], alerts, request.headers, read_body(request), request.query_params)
        submission = read_submission(post, self.publisher)
        reply = submission.reply(pipeline.ingest(self.publisher.workspace, submission.events))
        # The URL may hold a key.
        return Response(reply.body, reply.status, headers={"Cache-Control": "private"})
