from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.base.api.serializers import SettingsSerializer
from apps.catalog.preferences import preferences_of, set_preferences
from apps.events.planning import IN_APP
from apps.workspaces.api.base import WorkspaceViewSet


class TypePreferenceSerializer(SettingsSerializer):
    """Each channel is true, false, or null for the default."""

    type = serializers.CharField(max_length=64)
    in_app = serializers.BooleanField(source=IN_APP, required=False, allow_null=True)
    email = serializers.BooleanField(required=False, allow_null=True)
    push = serializers.BooleanField(required=False, allow_null=True)


class PreferencesSerializer(SettingsSerializer):
    types = TypePreferenceSerializer(many=True, required=False)


@extend_schema(tags=["preferences"])
class PreferencesViewSet(WorkspaceViewSet):
    open_to_members = True
    serializer_class = PreferencesSerializer

    def retrieve(self, request: Request, slug: str) -> Response:
        """Your own choices, per type."""
        types = [{"type": type_, **chosen} for type_, chosen in preferences_of(self.member).items()]
        return Response(PreferencesSerializer({"types": types}).data)

    def partial_update(self, request: Request, slug: str) -> Response:
        """Change the choices named, and no others."""
        choices: dict[str, dict[str, bool | None]] = {}
        for row in self.validated().get("types", []):
            choices.setdefault(row.pop("type"), {}).update(row)
        set_preferences(self.member, choices)
        return self.retrieve(request, slug)
