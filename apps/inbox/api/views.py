from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from apps.inbox import selectors, services
from apps.inbox.api.serializers import (
    ItemDetailSerializer,
    ItemSerializer,
    ListQuery,
    ReaderQuery,
    ReadStateSerializer,
    checked,
)
from apps.inbox.models import Item
from apps.inbox.readers import Reader
from apps.workspaces.api.base import WorkspaceViewSet


class InboxViewSet(WorkspaceViewSet):
    open_to_members = True
    queryset = Item.objects.none()
    serializer_class = ReadStateSerializer

    @extend_schema(parameters=[ListQuery], responses=ItemSerializer(many=True))
    def list(self, request: Request, slug: str) -> Response:
        """Your items, highest level first, then newest."""
        query = checked(ListQuery, request)
        reader = Reader.of(self.person, query.pop("profile"))
        limit, after = query.pop("limit"), query.pop("cursor", None)
        items, last = selectors.page(reader, self.workspace, selectors.Filters(**query), limit, after)
        following = last and replace_query_param(
            request.build_absolute_uri(), "cursor", f"{last.level}-{last.id}"
        )
        return Response({"results": ItemSerializer(items, many=True).data, "next": following})

    @extend_schema(parameters=[ReaderQuery], responses=ItemDetailSerializer)
    def retrieve(self, request: Request, slug: str, pk: str) -> Response:
        """One item, with its event's data. Reading it does not mark it as read."""
        return Response(ItemDetailSerializer(selectors.item(self._reader(), self.workspace, pk)).data)

    @extend_schema(parameters=[ReaderQuery], responses=ItemDetailSerializer)
    def partial_update(self, request: Request, slug: str, pk: str) -> Response:
        """Mark an item as read or unread. A shared item changes for everyone."""
        item = services.set_read(self._reader(), self.workspace, pk, **self.validated())
        return Response(ItemDetailSerializer(item).data)

    def _reader(self) -> Reader:
        return Reader.of(self.person, checked(ReaderQuery, self.request)["profile"])
