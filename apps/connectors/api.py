"""The API of a workspace's connectors and their grants."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.base.api.serializers import Headers, SettingsSerializer, Several
from apps.connectors import services
from apps.connectors.client import MAX_TOOLS
from apps.connectors.grants import grants_of, replace_grants
from apps.connectors.models import Connector
from apps.connectors.tools import tools_of
from apps.workspaces.api.base import WorkspaceViewSet, refuse_change

# The pattern of a connector's name in a URL. The router's default pattern would stop at a dot.
NAME_IN_A_PATH = "[A-Za-z0-9._-]+"

MAX_HOLDERS = 10_000


class ToolSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(help_text="As a route names it: `<connector>__<tool>`.")
    description = serializers.CharField()
    input_schema = serializers.JSONField()
    attended_only = serializers.BooleanField(help_text="No route may call it.")


class LastPollSerializer(serializers.Serializer[Any]):
    polled_at = serializers.DateTimeField(allow_null=True)
    answered_at = serializers.DateTimeField(allow_null=True)
    due_at = serializers.DateTimeField()
    error = serializers.CharField(help_text="What went wrong in the last poll; empty if nothing did.")
    failures_in_a_row = serializers.IntegerField()
    taken = serializers.IntegerField(help_text="Events stored, in all.")
    dropped = serializers.IntegerField(help_text="Bad events dropped, in all.")


class ConnectorSerializer(SettingsSerializer):
    name = serializers.CharField(help_text="Also the source of its events. It never changes.")
    url = serializers.CharField(
        write_only=True, help_text="A new one clears the headers, and keeps the cursor."
    )
    headers = Headers(write_only=True, required=False)
    outbox = serializers.CharField(
        required=False, allow_blank=True, allow_null=True, help_text="The URI of the resource to poll."
    )
    attended_only = Several(
        serializers.CharField(allow_blank=True),
        MAX_TOOLS,
        required=False,
        help_text="Tools that no route may call, with or without the connector's name.",
    )
    installer = serializers.CharField(source="installer.username", read_only=True, allow_null=True)
    tools = serializers.SerializerMethodField()
    poll = LastPollSerializer(read_only=True, allow_null=True)

    @extend_schema_field(ToolSerializer(many=True))
    def get_tools(self, connector: Connector) -> Any:
        return ToolSerializer(tools_of(connector), many=True).data


class ConnectorChangeSerializer(ConnectorSerializer):
    start_over = serializers.BooleanField(
        write_only=True,
        required=False,
        help_text="Forget the cursor, as for another server. Events that were not read yet are passed over.",
    )


class GrantSerializer(SettingsSerializer):
    tool = serializers.CharField(help_text="With or without the connector's name.")
    roles = Several(serializers.CharField(), MAX_HOLDERS, required=False)
    teams = Several(serializers.CharField(), MAX_HOLDERS, required=False)
    people = Several(
        serializers.CharField(), MAX_HOLDERS, required=False, help_text="Usernames or email addresses."
    )


class GrantsSerializer(SettingsSerializer):
    grants = Several(GrantSerializer(), 4 * MAX_TOOLS)


class ConnectorViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, WorkspaceViewSet):
    """The MCP servers that the workspace has installed."""

    queryset = Connector.objects.none()
    serializer_class = ConnectorSerializer
    lookup_field = "name"
    lookup_value_regex = NAME_IN_A_PATH

    def get_queryset(self) -> QuerySet[Connector]:
        return self.workspace.connectors.select_related("installer", "poll")

    def get_serializer_class(self) -> Any:
        return ConnectorChangeSerializer if self.action == "partial_update" else self.serializer_class

    def create(self, request: Request, **_: str) -> Response:
        """Install a connector, which lists its tools."""
        return self.show(services.install(self.person, self.workspace, **self.validated()), status=201)

    def partial_update(self, request: Request, **_: str) -> Response:
        connector, changes = self.get_object(), self.validated(partial=True)
        refuse_change(changes, "name", connector.name, "Install the server again under the new one.")
        if "outbox" in changes:
            changes["outbox"] = changes["outbox"] or ""
        return self.show(services.update_connector(self.person, connector, **changes))

    def destroy(self, request: Request, **_: str) -> Response:
        services.uninstall(self.person, self.get_object())
        return Response(status=204)

    @extend_schema(request=None)
    @action(["POST"], detail=True)
    def refresh(self, request: Request, **_: str) -> Response:
        """List its tools again."""
        return self.show(services.refresh_tools(self.person, self.get_object()))

    @action(["GET"], detail=True, serializer_class=GrantsSerializer)
    def grants(self, request: Request, **_: str) -> Response:
        """Who may use each tool."""
        return self.show({"grants": grants_of(self.get_object())})

    @grants.mapping.put
    def replace_grants(self, request: Request, **_: str) -> Response:
        """Replace all its grants. For its installer and the workspace's owners."""
        return self.show({"grants": replace_grants(self.person, self.get_object(), **self.validated())})
