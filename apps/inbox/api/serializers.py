import re
from typing import Any

from rest_framework import serializers
from rest_framework.request import Request

from apps.base.api.pagination import Pages
from apps.base.api.serializers import IdentityField, SettingsSerializer
from apps.events.api import LevelField
from apps.events.levels import Level
from apps.inbox.selectors import Position
from apps.workspaces.models import DEFAULT_PROFILE


def checked(shape: type[serializers.Serializer[Any]], request: Request) -> dict[str, Any]:
    query = shape(data=request.query_params)
    query.is_valid(raise_exception=True)
    return dict(query.validated_data)


class ItemSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    event = serializers.UUIDField(source="event_id")
    workspace = serializers.CharField(source="workspace.slug")
    name = serializers.CharField(source="event.name")
    title = serializers.CharField(source="event.title")
    body = serializers.CharField(source="event.body")
    subject = serializers.CharField(source="event.subject")
    link = serializers.CharField(source="event.link")
    level = serializers.ChoiceField(Level.labels, source="get_level_display")
    routed_level = serializers.ChoiceField(Level.labels, source="event.get_routed_level_display")
    source = serializers.CharField(source="event.source")  # type: ignore[assignment]
    profile = serializers.CharField(source="event.profile", help_text="The profile that the event came from.")
    count = serializers.IntegerField()
    causes = serializers.ListField(child=serializers.DictField(), help_text="The policies that chose you.")
    read = serializers.BooleanField()
    read_by = serializers.CharField(
        source="read_by.username", allow_null=True, help_text="Who cleared a shared item."
    )
    escalation = serializers.BooleanField()
    escalates_at = serializers.DateTimeField(allow_null=True, help_text="When, unless it is acknowledged.")
    created_at = serializers.DateTimeField()
    repeated_at = serializers.DateTimeField(allow_null=True)
    silenced = serializers.BooleanField(help_text="It arrived already read, because of a silence.")
    resolved_at = serializers.DateTimeField(source="event.resolved_at", allow_null=True)
    resolved_by = serializers.UUIDField(
        source="event.resolved_by", allow_null=True, help_text="The uid of the event that resolved it."
    )


class ItemDetailSerializer(ItemSerializer):
    data = serializers.JSONField(source="event.data")  # type: ignore[assignment]


class ReadStateSerializer(SettingsSerializer):
    read = serializers.BooleanField()


class ReaderQuery(serializers.Serializer[Any]):
    profile = IdentityField(default=DEFAULT_PROFILE, help_text="The profile that you read as.")


class ListQuery(ReaderQuery):
    unread = serializers.BooleanField(required=False, allow_null=True)
    level = LevelField(required=False)
    source = IdentityField(required=False)  # type: ignore[assignment]
    q = serializers.CharField(
        required=False, allow_blank=True, max_length=200, help_text="Words in title, body, subject or name."
    )
    limit = serializers.IntegerField(default=Pages.page_size, min_value=1, max_value=Pages.max_page_size)
    cursor = serializers.CharField(required=False, help_text="Comes with `next`.")

    def validate_cursor(self, cursor: str) -> Position:
        if not re.fullmatch(r"\d-\d{1,18}", cursor):
            raise serializers.ValidationError("This is no cursor. Follow `next`, or start without one.")
        return Position(*map(int, cursor.split("-")))
