"""How the API takes an event's level, the conditions that are put on its data, and the hours of a window."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from apps.base.api.serializers import IdentityField, SettingsSerializer, Several, WallTime, Word
from apps.events.levels import Level, read_level
from apps.events.windows import DAYS


@extend_schema_field({"type": "string", "enum": Level.labels})
class LevelField(serializers.Field[Level, Any, str, Any]):
    def to_internal_value(self, data: Any) -> Level:
        level = read_level(data)
        if level is None:
            raise serializers.ValidationError("Use info, attention or urgent.")
        return level

    def to_representation(self, value: int) -> str:
        return Level(value).label


MOST_CONDITIONS = 20
MOST_VALUES = 500
_LARGEST_NUMBER = 2**53


class Path(serializers.CharField):
    def __init__(self) -> None:
        super().__init__(max_length=200, help_text="A dotted path in the event's data.")

    def to_internal_value(self, data: Any) -> str:
        path = super().to_internal_value(data)
        if "" in path.split("."):
            raise serializers.ValidationError("Give a path in the event's data, such as depot.region.")
        return path


class Value(serializers.JSONField):
    """Text, a number or a truth value, kept as it was sent."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, str):
            return IdentityField(allow_blank=True).run_validation(data)
        if isinstance(data, int | float) and abs(data) <= _LARGEST_NUMBER:
            return data
        raise serializers.ValidationError("Use text, a number, true or false. Put a long number in quotes.")


class ConditionSerializer(SettingsSerializer):
    field = Path()
    values = Several(Value(), MOST_VALUES, allow_empty=False)


class WeeklyHoursSerializer(SettingsSerializer):
    days = Several(Word(DAYS), 2 * len(DAYS), allow_empty=False, default=lambda: list(DAYS))
    start = WallTime(default="00:00")
    end = WallTime(default="00:00")

    def validate_days(self, days: list[str]) -> list[str]:
        return list(dict.fromkeys(days))
