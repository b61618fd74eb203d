"""How publishing appears in the OpenAPI page. These serializers describe; they never run."""

from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiExample, PolymorphicProxySerializer, extend_schema
from rest_framework import serializers

from apps.events.incoming import Status
from apps.intake import values
from apps.intake.formats import cloudevents


def _optional(help_text: str, **options: Any) -> serializers.CharField:
    return serializers.CharField(required=False, allow_null=True, help_text=help_text, **options)


class NewEventSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(max_length=values.NAME_LENGTH, help_text="Usually dotted; no white space.")
    title = _optional("One line, cut at 200 characters. The default is the catalog's label, else the name.")
    body = _optional("Cut at 10,000 characters.")
    subject = _optional("What it is about. Also read as `source_ref`.", max_length=values.IDENTITY_LENGTH)
    link = _optional("An address with a scheme.")
    level = _optional("`info`, `attention` or `urgent`. Also read as `severity`.")
    data = serializers.DictField(required=False, allow_null=True)  # type: ignore[assignment]
    id = _optional("Your own id. The same again is a duplicate.", max_length=values.IDENTITY_LENGTH)
    time = _optional("RFC 3339 with an offset, or Unix seconds.")
    profile = _optional("The profile that it comes from.")
    to = _optional("A username or email address, for a personal event.")
    source = _optional("The default is `api`. A source key sets its own.")  # type: ignore[assignment]


class EventProblemSerializer(serializers.Serializer[Any]):
    code = serializers.CharField()
    detail = serializers.CharField()
    attr = serializers.CharField(allow_null=True)


class EventResultSerializer(serializers.Serializer[Any]):
    status = serializers.ChoiceField([status.value for status in Status])
    uid = serializers.UUIDField(allow_null=True)
    merged = serializers.BooleanField()
    items = serializers.IntegerField()
    lines = serializers.IntegerField()
    errors = EventProblemSerializer(many=True)  # type: ignore[assignment]
    warnings = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="Whom the event names and will not reach."
    )


class PublishedSerializer(serializers.Serializer[Any]):
    accepted = serializers.IntegerField()
    duplicates = serializers.IntegerField()
    rejected = serializers.IntegerField()
    results = EventResultSerializer(many=True, help_text="One for each event, in order.")
    ignored_fields = serializers.ListField(child=serializers.CharField(), required=False)


class NotPublishedSerializer(serializers.Serializer[Any]):
    errors = EventProblemSerializer(many=True)  # type: ignore[assignment]
    accepted = serializers.IntegerField(required=False)
    duplicates = serializers.IntegerField(required=False)
    rejected = serializers.IntegerField(required=False)
    results = EventResultSerializer(many=True, required=False)


_ANSWERS = {202: PublishedSerializer, **dict.fromkeys((400, 413, 503), NotPublishedSerializer)}
_ONE_OR_MANY = PolymorphicProxySerializer(
    "NewEvents", [NewEventSerializer, NewEventSerializer(many=True)], None, many=False
)
_EXAMPLE = {"name": "trip.delayed", "title": "Van 7 is late", "subject": "trip/42", "level": "attention"}

publishes_events = extend_schema(
    summary="Publish one event, or up to 1,000",
    request={
        "application/json": _ONE_OR_MANY,
        cloudevents.STRUCTURED: OpenApiTypes.OBJECT,
        cloudevents.BATCH: {"type": "array", "items": {"type": "object"}},
    },
    responses=_ANSWERS,
    examples=[OpenApiExample("One event", _EXAMPLE, request_only=True)],
)
publishes_alerts = extend_schema(
    summary="Take an Alertmanager or Grafana webhook",
    request={"application/json": OpenApiTypes.OBJECT},
    responses=_ANSWERS,
)
