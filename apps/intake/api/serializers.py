from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from apps.delivery.visibility import decisions_for
from apps.events.models import Event
from apps.workspaces.models import Person


class EventSerializer(serializers.ModelSerializer[Event]):
    id = serializers.CharField(source="public_id")
    level = serializers.CharField(source="get_level_display")
    routed_level = serializers.CharField(source="get_routed_level_display")
    to = serializers.CharField(source="to.username", allow_null=True)
    private = serializers.BooleanField(help_text="If so, title, body, subject, link and data are empty.")

    class Meta:
        model = Event
        fields = [
            *("uid", "id", "name", "title", "body", "subject", "link", "level", "routed_level", "data"),
            *("time", "profile", "to", "source", "type", "private", "count", "merged_into", "created_at"),
            *("silenced", "resolved_at", "resolved_by"),
        ]

    def to_representation(self, event: Event) -> dict[str, Any]:
        shown = super().to_representation(event)
        if event.private:
            shown.update(title="", body="", subject="", link="", data={})
        return shown


class DecisionSerializer(serializers.Serializer[Any]):
    policy = serializers.CharField()
    name = serializers.CharField()
    result = serializers.CharField(help_text="`yes` or `no`.")
    reason = serializers.CharField(allow_null=True)
    detail = serializers.CharField()
    channel = serializers.CharField(allow_null=True)
    people = serializers.ListField(child=serializers.CharField(), help_text="Empty if it concerns everyone.")


class EventDetailSerializer(EventSerializer):
    decisions = serializers.SerializerMethodField()

    class Meta(EventSerializer.Meta):
        fields = [*EventSerializer.Meta.fields, "decisions"]

    @extend_schema_field(DecisionSerializer(many=True))
    def get_decisions(self, event: Event) -> list[dict[str, Any]]:
        decisions = decisions_for(self.context["request"].user, event)
        concerned = {person_id for decision in decisions for person_id in decision["people"]}
        people = Person.objects.only("username").in_bulk(concerned)
        return [
            {**decision, "people": [people[one].username for one in decision["people"] if one in people]}
            for decision in decisions
        ]
