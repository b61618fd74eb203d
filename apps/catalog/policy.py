"""The catalog's policy: an event goes to its audience on each channel whose cell of the matrix is on."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from apps.catalog.models import ON_CALL, Cell, Entry, Preference, QuietHours
from apps.events.models import Audience, Event
from apps.events.params import LineParams
from apps.events.planning import EMAIL, IN_APP, PUSH, ChannelFact, Decision, Facts, Intent, Plan, Policy
from apps.events.reasons import Reason
from apps.events.windows import Window
from apps.workspaces.directory import Directory, Recipient


def is_about_own_shift(type_: str, audience: str) -> bool:
    """Others rely on the reader getting these, so they go further by default and ignore unsubscribing."""
    return (type_, audience) == (ON_CALL, Audience.PERSON)


def on_by_default(channel: str, type_: str, audience: str) -> bool:
    """Whether a person who has not chosen gets such events on a personal channel."""
    if is_about_own_shift(type_, audience):
        return channel in (IN_APP, EMAIL, PUSH)
    return channel == IN_APP or (channel == EMAIL and audience == Audience.ADMINS)


def audience_of(audience: str, people: Directory, to: int | None = None) -> Sequence[Recipient]:
    match audience:
        case Audience.SHARED | Audience.MEMBERS:
            return people.everyone
        case Audience.ADMINS:
            return people.admins
        case _:
            return [person] if (person := people.get(to)) else []


@dataclass(frozen=True, slots=True)
class Catalog:
    """A workspace's entries, matrix and preferences, loaded once so that planning needs no query."""

    entries: Mapping[str, Entry]
    # By type and channel id.
    cells: Mapping[tuple[str, int], bool]
    # By type and personal channel, each person's explicit on or off.
    choices: Mapping[tuple[str, str], Mapping[int, bool]]
    # The names that some entry resolves.
    resolvable: frozenset[str]
    # By person.
    quiet_hours: Mapping[int, Window]

    def quiet_until(self, person_id: int, now: datetime) -> datetime | None:
        """When the person's quiet hours end, or None if `now` is outside them."""
        if (hours := self.quiet_hours.get(person_id)) is None:
            return None
        start, end = hours.span_at(now)
        return end if start <= now else None

    def is_on(self, type_: str, channel: ChannelFact) -> bool:
        return self.cells.get((type_, channel.id), channel.personal)

    def choices_for(self, type_: str, channel: ChannelFact) -> Mapping[int, bool]:
        return self.choices.get((type_, channel.kind), {})

    def opted_out(self, person_id: int, type_: str, channel: ChannelFact) -> bool:
        """Whether the person has chosen "off". A channel that is only off by default does not count."""
        return self.choices_for(type_, channel).get(person_id) is False

    def plan(self, event: Event, facts: Facts, now: datetime) -> Plan:
        if event.audience == Audience.RULES:
            return Plan(decisions=[_not_sent(event, Reason.RULES_ONLY)])
        plan = Plan()
        for channel in facts.channels.values():
            if not channel.dormant:
                plan.extend(self._plan_channel(event, channel, facts.people))
        if used := dict.fromkeys(intent.channel.name for intent in plan.intents):
            detail = f"The matrix sends the type {event.type} by {', '.join(used)}."
            plan.decisions.insert(0, Decision(Policy.CATALOG, event.name, detail))
        return plan

    def _plan_channel(self, event: Event, channel: ChannelFact, people: Directory) -> Plan:
        if channel.kind == IN_APP and event.audience == Audience.SHARED:
            return Plan([Intent(Policy.CATALOG, event.name, channel)])
        if decision := self._why_not_sent(event, channel):
            return Plan(decisions=[decision])
        if channel.personal:
            return self._plan_people(event, channel, audience_of(event.audience, people, event.to_id))
        return Plan([Intent(Policy.CATALOG, event.name, channel)])

    def _why_not_sent(self, event: Event, channel: ChannelFact) -> Decision | None:
        if event.private and not channel.personal:
            return _not_sent(event, Reason.PRIVATE, channel)
        if not self.is_on(event.type, channel):
            return _not_sent(
                event, Reason.CELL_OFF, channel, f"The matrix has {event.type} off for {channel.name}."
            )
        if channel.passed_over:
            return _not_sent(event, Reason.CHANNEL_OFF, channel, channel.off_because)
        return None

    def _plan_people(self, event: Event, channel: ChannelFact, audience: Sequence[Recipient]) -> Plan:
        # People who chose "off" get an intent too. The pipeline applies opt-outs later, to all policies
        # alike.
        default = on_by_default(channel.kind, event.type, event.audience)
        choices = self.choices_for(event.type, channel)
        chosen = [person.id for person in audience if default or person.id in choices]
        params: LineParams | None = (
            {"on_call": True} if is_about_own_shift(event.type, event.audience) else None
        )
        plan = Plan([Intent(Policy.CATALOG, event.name, channel, pk, params=params) for pk in chosen])
        if len(chosen) < len(audience):
            detail = (
                f"For {event.type}, {channel.name} goes only to those who turn it on in their preferences."
            )
            plan.decisions.append(_not_sent(event, Reason.NOT_SUBSCRIBED, channel, detail))
        return plan


def _not_sent(event: Event, reason: Reason, channel: ChannelFact | None = None, detail: str = "") -> Decision:
    return Decision(
        Policy.CATALOG, event.name, detail or reason.label, reason, channel.name if channel else None
    )


def load_catalog(workspace_id: int) -> Catalog:
    cells = Cell.objects.filter(channel__workspace_id=workspace_id)
    preferences = Preference.objects.filter(member__workspace_id=workspace_id)
    choices: dict[tuple[str, str], dict[int, bool]] = defaultdict(dict)
    for type_, channel, person_id, enabled in preferences.values_list(
        "type", "channel", "member__person", "enabled"
    ):
        choices[type_, channel][person_id] = enabled
    entries = list(Entry.objects.filter(workspace_id=workspace_id))
    return Catalog(
        entries={entry.name: entry for entry in entries},
        resolvable=frozenset(entry.resolves for entry in entries),
        quiet_hours=_load_quiet_hours(workspace_id),
        cells={(cell.type, cell.channel_id): cell.enabled for cell in cells},
        choices=dict(choices),
    )


def _load_quiet_hours(workspace_id: int) -> dict[int, Window]:
    rows = QuietHours.objects.filter(member__workspace=workspace_id)
    columns = ("member__person", "start", "end", "member__person__time_zone")
    every_day = frozenset(range(7))
    return {
        pk: Window(every_day, start, end, ZoneInfo(zone))
        for pk, start, end, zone in rows.values_list(*columns)
    }
