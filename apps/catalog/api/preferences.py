from datetime import time

from django.db import transaction
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.base.api.serializers import SettingsSerializer, Several, WallTime
from apps.catalog.preferences import preferences_of, set_preferences
from apps.catalog.quiet_hours import Hours, quiet_hours_of, set_quiet_hours
from apps.events.planning import IN_APP
from apps.workspaces.api.base import WorkspaceViewSet

MOST_TYPES = 1000


class TypePreferenceSerializer(SettingsSerializer):
    """Each channel is true, false, or null for the default."""

    type = serializers.CharField(max_length=64)
    in_app = serializers.BooleanField(source=IN_APP, required=False, allow_null=True)
    email = serializers.BooleanField(required=False, allow_null=True)
    push = serializers.BooleanField(required=False, allow_null=True)


class QuietHoursSerializer(SettingsSerializer):
    """Each day, in your own time zone. The start is inside and the end outside."""

    start = WallTime(help_text="Such as `22:00`.")
    end = WallTime(help_text="Such as `07:00`.")

    def to_representation(self, hours: Hours) -> dict[str, str]:
        return {"start": f"{hours.start:%H:%M}", "end": f"{hours.end:%H:%M}"}

    def validate(self, given: dict[str, str]) -> Hours:
        return Hours(time.fromisoformat(given["start"]), time.fromisoformat(given["end"]))


class PreferencesSerializer(SettingsSerializer):
    types = Several(TypePreferenceSerializer(), MOST_TYPES, required=False)
    quiet_hours = QuietHoursSerializer(required=False, allow_null=True)


@extend_schema(tags=["preferences"])
class PreferencesViewSet(WorkspaceViewSet):
    open_to_members = True
    serializer_class = PreferencesSerializer

    def retrieve(self, request: Request, slug: str) -> Response:
        """Your own choices per type, and your quiet hours."""
        types = [{"type": type_, **chosen} for type_, chosen in preferences_of(self.member).items()]
        return self.show({"types": types, "quiet_hours": quiet_hours_of(self.member)})

    @transaction.atomic
    def partial_update(self, request: Request, slug: str) -> Response:
        """Change the choices named, and no others. `quiet_hours: null` removes the quiet hours.

        A choice that is sent as it was read stays as it is, so an unsubscribe does not become an off.
        """
        given = self.validated()
        choices: dict[str, dict[str, bool | None]] = {}
        for row in given.get("types", []):
            choices.setdefault(row.pop("type"), {}).update(row)
        for type_, shown in preferences_of(self.member).items():
            if type_ in choices:
                choices[type_] = {key: on for key, on in choices[type_].items() if on != shown[key]}
        set_preferences(self.member, choices)
        if "quiet_hours" in given:
            set_quiet_hours(self.member, given["quiet_hours"])
        return self.retrieve(request, slug)
