from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from apps.events.levels import Level, read_level


@extend_schema_field({"type": "string", "enum": Level.labels})
class LevelField(serializers.Field[Level, Any, str, Any]):
    def to_internal_value(self, data: Any) -> Level:
        level = read_level(data)
        if level is None:
            raise serializers.ValidationError("Use info, attention or urgent.")
        return level

    def to_representation(self, value: int) -> str:
        return Level(value).label
