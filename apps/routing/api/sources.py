from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from apps.base.api.pagination import Pages
from apps.routing import sources
from apps.routing.models import Source
from apps.routing.shape import SourceSerializer
from apps.workspaces.api.base import WorkspaceViewSet


class SourceViewSet(WorkspaceViewSet):
    """Each source that has a stored ceiling, a connector or a source key, by name."""

    queryset = Source.objects.none()
    serializer_class = SourceSerializer
    lookup_field = "name"
    # A name is any text, slashes and line breaks too.
    lookup_value_regex = r"[\s\S]+"

    def list(self, request: Request, slug: str) -> Response:
        """The cursor is the last name of the page before."""
        limit, after = Pages().get_page_size(request), request.query_params.get("cursor", "")
        rest = [source for source in sources.sources_of(self.workspace) if source["name"] > after]
        following = None
        if len(rest) > limit:
            following = replace_query_param(request.build_absolute_uri(), "cursor", rest[limit - 1]["name"])
        return Response({"results": self.get_serializer(rest[:limit], many=True).data, "next": following})

    def retrieve(self, request: Request, slug: str, name: str) -> Response:
        return self.show(sources.find_source(self.workspace, name))

    def update(self, request: Request, slug: str, name: str) -> Response:
        """Set the ceiling, whether or not the source is listed yet."""
        sources.set_ceiling(self.person, self.workspace, name, self.validated()["ceiling"])
        return self.retrieve(request, slug, name)

    def partial_update(self, request: Request, slug: str, name: str) -> Response:
        """Change the ceiling of a listed source."""
        source = sources.find_source(self.workspace, name) | self.validated(partial=True)
        sources.set_ceiling(self.person, self.workspace, name, source["ceiling"])
        return self.retrieve(request, slug, name)

    def destroy(self, request: Request, slug: str, name: str) -> Response:
        """Drop the stored ceiling, so that it is `info` again."""
        sources.forget_source(self.person, self.workspace, name)
        return Response(status=204)
