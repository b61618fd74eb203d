"""How Explain appears in the OpenAPI page. These serializers describe; they never run."""

from typing import Any

from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import serializers

from apps.delivery.api.deliveries import LineSerializer
from apps.intake.api import DecisionSerializer
from apps.intake.schema import NewEventSerializer


class QuestionSerializer(serializers.Serializer[Any]):
    event = NewEventSerializer(required=False, help_text="A made-up event. Give this or `uid`.")
    uid = serializers.UUIDField(required=False, help_text="A past event.")
    at = serializers.DateTimeField(required=False, help_text="When it would arrive. The default is now.")


class ForeseenLineSerializer(LineSerializer):
    id = serializers.CharField(allow_null=True, help_text="Null, since no line is written.")
    event = serializers.UUIDField(allow_null=True, help_text="Null for a made-up event.")
    due_at = serializers.DateTimeField(allow_null=True, help_text="When it would go out, if it would.")
    created_at = settled_at = replayable = None  # type: ignore[assignment]


class ForeseenItemSerializer(serializers.Serializer[Any]):
    recipient = serializers.CharField(allow_null=True, help_text="Null for a shared item.")
    visible_at = serializers.DateTimeField()
    read = serializers.BooleanField(help_text="Under a silence, an item lands already read.")


class ForeseenDecisionSerializer(DecisionSerializer):
    at = serializers.DateTimeField()


class ExplanationSerializer(serializers.Serializer[Any]):
    at = serializers.DateTimeField()
    deliveries = ForeseenLineSerializer(many=True)
    items = ForeseenItemSerializer(many=True)
    decisions = ForeseenDecisionSerializer(many=True)
    ignored_fields = serializers.ListField(child=serializers.CharField(), required=False)


_EXAMPLE = {"event": {"name": "trip.delayed", "subject": "trip/42"}, "at": "2027-01-12T22:30:00Z"}

explains = extend_schema(
    summary="Say who would get an event and when, and why others would not",
    request={"application/json": QuestionSerializer},
    responses={200: ExplanationSerializer},
    examples=[OpenApiExample("A made-up event", _EXAMPLE, request_only=True)],
)
