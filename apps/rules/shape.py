"""The shape of a definition: its parts, their bounds and their defaults. It looks up no name."""

import re
from collections.abc import Mapping
from typing import Any

from rest_framework import serializers
from rest_framework.settings import api_settings

from apps.base.api.serializers import IdentityField, SettingsSerializer
from apps.base.errors import Invalid
from apps.events.windows import DAYS
from apps.workspaces.models import Role
from apps.workspaces.names import clean_time_zone

Definition = dict[str, Any]

MOST_CONDITIONS = 20
MOST_PATHS = 20
MOST_CHANNELS = 50
MOST_NAMES = 500
MOST_VALUES = 500
LONGEST_SECONDS = 30 * 24 * 3600
_LARGEST_NUMBER = 2**53


class Several(serializers.ListField):
    """A list whose length is checked before any of its elements is read."""

    default_error_messages = {"empty": "Give at least one.", "not_a_list": "Send a list, in [brackets]."}

    def __init__(self, child: Any, most: int, **options: Any) -> None:
        super().__init__(child=child, max_length=most, **options)

    def run_child_validation(self, data: Any) -> Any:
        if len(data) > (self.max_length or 0):
            self.fail("max_length", max_length=self.max_length)
        return super().run_child_validation(data)


class Word(serializers.ChoiceField):
    """One of a few words, in any letter case."""

    def to_internal_value(self, data: Any) -> str:
        word = data.strip().lower() if isinstance(data, str) else None
        if word not in self.choices:
            raise serializers.ValidationError(f"Use one of {', '.join(self.choices)}.", "invalid_choice")
        return str(word)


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


class WallTime(serializers.CharField):
    def to_internal_value(self, data: Any) -> str:
        found = re.fullmatch(
            r"([01]?[0-9]|2[0-3]|24(?=:00)):([0-5][0-9])(:00)?", super().to_internal_value(data)
        )
        if not found:
            raise serializers.ValidationError("Give a time from 00:00 to 24:00, such as 07:30.")
        return f"{int(found[1]) % 24:02}:{found[2]}"


class ConditionSerializer(SettingsSerializer):
    field = Path()
    values = Several(Value(), MOST_VALUES, allow_empty=False)


class RecipientsSerializer(SettingsSerializer):
    roles = Several(Word(Role.values), MOST_NAMES, default=list)
    teams = Several(serializers.CharField(max_length=100), MOST_NAMES, default=list)
    people = Several(serializers.CharField(max_length=254), MOST_NAMES, default=list)
    from_event = Several(Path(), MOST_PATHS, default=list)
    outsiders = serializers.BooleanField(default=False)


def nobody() -> dict[str, Any]:
    return dict(RecipientsSerializer().run_validation({}))


class WindowSerializer(SettingsSerializer):
    days = Several(Word(DAYS), 2 * len(DAYS), allow_empty=False, default=lambda: list(DAYS))
    start = WallTime(default="00:00")
    end = WallTime(default="00:00")
    time_zone = serializers.CharField(default="UTC")
    outside = Word(["hold", "skip"], default="hold")

    def validate_days(self, days: list[str]) -> list[str]:
        return list(dict.fromkeys(days))

    def validate_time_zone(self, zone: str) -> str:
        try:
            return clean_time_zone(zone)
        except Invalid as refusal:
            raise serializers.ValidationError(refusal.problem.detail) from None


class EscalationSerializer(SettingsSerializer):
    timeout_seconds = serializers.IntegerField(min_value=1, max_value=LONGEST_SECONDS)
    recipients = RecipientsSerializer(default=nobody)
    channels = Several(IdentityField(), MOST_CHANNELS, default=list, help_text="Empty means the rule's own.")


class RuleSerializer(SettingsSerializer):
    id = serializers.IntegerField(read_only=True)
    name = serializers.CharField(max_length=200)
    event = serializers.CharField(max_length=200, help_text="The name of a catalog entry.")
    enabled = serializers.BooleanField(default=True)
    conditions = Several(ConditionSerializer(), MOST_CONDITIONS, default=list)
    recipients = RecipientsSerializer(default=nobody)
    channels = Several(IdentityField(), MOST_CHANNELS, default=list)
    cooldown_seconds = serializers.IntegerField(min_value=0, max_value=LONGEST_SECONDS, default=0)
    window = WindowSerializer(allow_null=True, default=None)
    escalation = EscalationSerializer(allow_null=True, default=None)
    sentence = serializers.CharField(read_only=True)
    warnings = serializers.ListField(child=serializers.CharField(), read_only=True)


def well_formed(definition: Mapping[str, Any]) -> Definition:
    """The definition with every part filled in and spelt as it is stored."""
    serializer = RuleSerializer(data=definition)
    if not serializer.is_valid():
        raise _first_refusal(serializer.errors, [])
    return dict(serializer.validated_data)


def _first_refusal(errors: Any, path: list[str]) -> Invalid:
    if isinstance(errors, Mapping):
        key, inner = next(iter(errors.items()))
        # A fault in a list of plain values belongs to the list, which is one field of the form.
        own = key == api_settings.NON_FIELD_ERRORS_KEY or (isinstance(key, int) and isinstance(inner, list))
        return _first_refusal(inner, path if own else [*path, str(key)])
    return Invalid(str(errors[0]), attr=".".join(path) or None, code=errors[0].code)
