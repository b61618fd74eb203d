import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from rest_framework import serializers

# Keeps the answer to a body of countless unknown fields short.
MAX_NAMED = 20


class SettingsSerializer(serializers.Serializer[Any]):
    """Refuses a field that it does not know, so that a misspelt setting is never silently dropped."""

    default_error_messages = {"invalid": "Send a JSON object here, not a {datatype}."}

    def to_internal_value(self, data: Any) -> Any:
        unknown = sorted(data.keys() - self.fields.keys())[:MAX_NAMED] if isinstance(data, Mapping) else []
        if unknown:
            known = ", ".join(name for name, field in self.fields.items() if not field.read_only)
            detail = f"There is no such field. Use {known}."
            raise serializers.ValidationError({name: [detail] for name in unknown}, code="unknown_field")
        return super().to_internal_value(data)


class IdentityField(serializers.CharField):
    """Opaque text that is kept byte for byte."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"max_length": 512, "trim_whitespace": False, **options})


class WallTime(serializers.CharField):
    def to_internal_value(self, data: Any) -> str:
        found = re.fullmatch(
            r"([01]?[0-9]|2[0-3]|24(?=:00)):([0-5][0-9])(:00)?", super().to_internal_value(data)
        )
        if not found:
            raise serializers.ValidationError("Give a time from 00:00 to 24:00, such as 07:30.")
        return f"{int(found[1]) % 24:02}:{found[2]}"


class MomentField(serializers.DateTimeField):
    """A time with its offset."""

    def enforce_timezone(self, value: datetime) -> datetime:
        if value.tzinfo is None:
            raise serializers.ValidationError(
                "This time is ambiguous. End it with Z, or an offset like +02:00."
            )
        return super().enforce_timezone(value)
