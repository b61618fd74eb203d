from dataclasses import asdict
from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.base.api.serializers import checked
from apps.delivery.api.replays import ReplayableSerializer, ReplayedSerializer, replayable, replayed
from apps.routing import routes
from apps.routing.replays import replay_routes, survey_routes
from apps.routing.shape import RouteListSerializer, RoutesSerializer
from apps.workspaces.api.base import WorkspaceViewSet

_IF_MATCH = OpenApiParameter(
    "If-Match", location="header", description="The ETag that GET gave. If it is stale, the answer is 412."
)


class RoutesViewSet(WorkspaceViewSet):
    """The whole list. A save replaces it, and makes the caller the author of every route."""

    serializer_class = RoutesSerializer

    @extend_schema(responses=RouteListSerializer)
    def retrieve(self, request: Request, slug: str) -> Response:
        return _answer(routes.routes_of(self.workspace))

    @extend_schema(parameters=[_IF_MATCH])
    def update(self, request: Request, slug: str) -> Response:
        given = checked(RoutesSerializer(data=request.data))["routes"]
        saved = routes.save_routes(self.person, self.workspace, given, self._expected_version())
        warnings = routes.warnings_for(self.person, self.workspace, saved)
        return _answer(saved, warnings=[asdict(warning) for warning in warnings])

    @extend_schema(request=None, responses=ReplayedSerializer)
    def replay(self, request: Request, slug: str) -> Response:
        """Send what a fault kept the routes from sending, as their present author."""
        return replayed(replay_routes(self.person, self.workspace), survey_routes(self.workspace))

    @extend_schema(responses=ReplayableSerializer)
    def replayable(self, request: Request, slug: str) -> Response:
        """How many lines a replay would send."""
        return replayable(survey_routes(self.workspace))

    def _expected_version(self) -> str | None:
        header = self.request.headers.get("If-Match", "*").strip()
        if header == "*":
            return None
        # A proxy that compresses the answer marks its tag as weak.
        tags = {tag.strip().removeprefix("W/").strip('"') for tag in header.split(",")}
        current = routes.version_of(self.workspace)
        return current if current in tags else header


def _answer(listed: routes.Routes, **more: Any) -> Response:
    return Response({"routes": listed, **more}, headers={"ETag": f'"{routes.version_of_list(listed)}"'})
