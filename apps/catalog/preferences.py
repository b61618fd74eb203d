"""Each person's own on, off or default, per type and personal channel."""

from collections.abc import Mapping

from django.db import transaction

from apps.base.errors import Invalid
from apps.catalog.entries import audiences_by_type
from apps.catalog.models import Preference
from apps.events.planning import EMAIL, PERSONAL_CHANNELS
from apps.workspaces import audit
from apps.workspaces.models import Member
from apps.workspaces.settings_version import settings_changed

# By type, then by channel. None is the default.
Choices = Mapping[str, Mapping[str, bool | None]]


def preferences_of(member: Member) -> Choices:
    stored = {(row.type, row.channel): row.enabled for row in member.preferences.all()}
    stored |= {(row.type, EMAIL): False for row in member.unsubscribed_types.all()}
    return {
        type_: {channel: stored.get((type_, channel)) for channel in PERSONAL_CHANNELS}
        for type_ in audiences_by_type(member.workspace)
    }


@transaction.atomic
def set_preferences(member: Member, choices: Choices) -> None:
    """Change what `choices` names, and nothing else."""
    current = preferences_of(member)
    if unknown := [type_ for type_ in choices if type_ not in current]:
        raise Invalid(f"There is no type {unknown[0]}. Use {', '.join(current)}.", attr="types")
    changes = {}
    for type_, by_channel in choices.items():
        before: dict[str, object] = dict(current[type_])
        # Any choice for a type's email takes the place of having unsubscribed from it.
        if EMAIL in by_channel and member.unsubscribed_types.filter(type=type_).delete()[0]:
            before[EMAIL] = "unsubscribed"
        for channel, change in audit.difference(before, by_channel).items():
            _choose(member, type_, channel, change["to"])
            changes[f"{type_} → {channel}"] = change
    if changes:
        audit.record(member.person, member.workspace, "preferences.update", member.person.username, changes)
        settings_changed(member.workspace)


def _choose(member: Member, type_: str, channel: str, enabled: bool | None) -> None:
    if enabled is None:
        member.preferences.filter(type=type_, channel=channel).delete()
    else:
        Preference.objects.update_or_create(
            member=member, type=type_, channel=channel, defaults={"enabled": enabled}
        )
