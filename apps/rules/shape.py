"""The shape of a definition: its parts, their bounds and their defaults. It looks up no name."""

from collections.abc import Mapping
from typing import Any

from rest_framework import serializers

from apps.base.api.serializers import IdentityField, SettingsSerializer, Several, WallTime, Word, checked
from apps.base.errors import Invalid
from apps.events.api import MOST_CONDITIONS, ConditionSerializer, Path
from apps.events.windows import DAYS
from apps.workspaces.models import Role
from apps.workspaces.names import clean_time_zone

Definition = dict[str, Any]

MOST_PATHS = 20
MOST_CHANNELS = 50
MOST_NAMES = 500
LONGEST_SECONDS = 30 * 24 * 3600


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
