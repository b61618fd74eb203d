"""The shape of a definition: its parts, their bounds and their defaults. It looks up no name."""

from collections.abc import Mapping
from typing import Any

from rest_framework import serializers

from apps.base.api.serializers import IdentityField, SettingsSerializer, WallTime
from apps.base.api.shapes import Several, Word, checked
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
    id = serializers.CharField(read_only=True)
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
    return checked(RuleSerializer(data=definition))
