"""The form for a rule. It turns a definition into fields and back, and leaves the checks to the services."""

from calendar import day_abbr
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import time
from typing import Any

from django import forms
from django.utils.text import capfirst

from apps.base.errors import Invalid, Refusal
from apps.catalog.models import Entry
from apps.delivery.channels import personal_channel_names
from apps.events.forms import (
    ConditionRows,
    DurationField,
    ListField,
    Suggestion,
    chips,
    clock_time,
    suggestions_for,
    switch,
    value_of,
)
from apps.events.models import Audience
from apps.events.planning import IN_APP
from apps.events.windows import DAYS
from apps.rules import services
from apps.rules.definitions import definition_of
from apps.rules.models import Rule
from apps.rules.sentences import sentence
from apps.workspaces.models import Role, Workspace
from apps.workspaces.names import time_zones
from apps.workspaces.page_kit.settings_page import SettingsForm

_FLEET_GROUPS = ("Trip", "Stop", "Fleet and GPS", "Delivery windows")
_MINUTES_A_DAY = 24 * 60


_RECIPIENTS = ("teams", "roles", "people", "from_event", "outsiders")
_WINDOW = ("days", "start", "end", "time_zone", "outside")
# The prefix of the escalation's fields. Those of the first step have none.
_ESCALATION = "escalation_"
# An error about a step's recipients as a whole is shown on its People field.
_PARTS = {"recipients": "recipients_people", "escalation_recipients": "escalation_recipients_people"}


@dataclass(frozen=True, slots=True)
class OpenPeriod:
    """A part of one day in which a window is open, in minutes since midnight."""

    start: int
    end: int

    @property
    def length(self) -> int:
        return self.end - self.start

    def __str__(self) -> str:
        return " to ".join(f"{minute // 60:02}:{minute % 60:02}" for minute in (self.start, self.end))


class RuleForm(SettingsForm):
    """Each field is named by its path in the definition, with underscores for the dots."""

    parts = {"Conditions": r"conditions_.*"}

    name = forms.CharField(max_length=200, help_text="Such as Breakdowns in the north.")
    enabled = switch("This rule is on", initial=True)
    event = forms.ChoiceField(error_messages={"required": "Choose the event that this rule is about."})
    cooldown_seconds = DurationField(
        label="After it fires, stay quiet for",
        help_text="Counted for each vehicle, trip or other subject. Leave it empty to be told every time.",
    )
    window = switch("Only at certain times")
    window_days = chips("Days", zip(DAYS, day_abbr, strict=True), initial=DAYS[:5])
    window_start = clock_time("From", initial=time(7))
    window_end = clock_time("Until", initial=time(19))
    window_time_zone = forms.ChoiceField(label="Time zone", required=False)
    window_outside = forms.ChoiceField(
        label="At other times",
        choices=[("hold", "Hold it until the next start"), ("skip", "Skip it: another shift is told")],
        initial="hold",
        required=False,
        widget=forms.RadioSelect,
    )
    escalation = switch("Escalate if nobody acknowledges")
    escalation_timeout_seconds = DurationField(label="Wait for", initial=600)

    def values_of(self, obj: Rule) -> dict[str, Any]:
        return dict(_flat(definition_of(obj)))

    def prepare(self) -> None:
        self._offer_events()
        zone: Any = self.fields["window_time_zone"]
        zone.choices = [(name, name.replace("_", " ")) for name in time_zones()]
        zone.initial = self.request.user.time_zone
        self._add_steps()
        self.conditions = ConditionRows(self, self.object.conditions if self.object else [])

    def _offer_events(self) -> None:
        groups = grouped_entries(self.request.workspace)
        self._labels = {entry.name: entry.label for entries in groups.values() for entry in entries}
        event: Any = self.fields["event"]
        event.choices = [
            ("", "Choose an event"),
            *((group, [(one.name, one.label) for one in entries]) for group, entries in groups.items()),
        ]

    def _add_steps(self) -> None:
        workspace = self.request.workspace
        teams = [(team.name, team.name) for team in workspace.teams.order_by("name")]
        channels = [
            (channel.name, f"{channel.name} (off)" if channel.off_because else channel.name)
            for channel in workspace.channels.order_by("pk")
        ]
        for prefix in ("", _ESCALATION):
            self.fields |= _recipient_fields(f"{prefix}recipients", teams)
        # Every step goes to the inbox, so the first step does not offer in-app. The escalation does. Ticking
        # nothing there means "the first step's channels", so ticking in-app is the way to say "inbox only".
        outward = [choice for choice in channels if choice[0] != IN_APP]
        self.fields["channels"] = chips("By", outward, help_text="Everyone also finds it in their inbox.")
        self.initial["channels"] = [name for name in self.initial.get("channels", ()) if name != IN_APP]
        self.fields[f"{_ESCALATION}channels"] = chips(
            "By", channels, help_text="Tick none to use the same again."
        )

    def clean(self) -> None:
        """Drop the errors in a part that is switched off, since its fields are hidden."""
        for part in ("window", "escalation"):
            if not self.cleaned_data.get(part):
                for name in [name for name in self.errors if name.startswith(f"{part}_")]:
                    del self.errors[name]

    # For the page

    def sentence(self) -> str:
        label = self._labels.get(self._value("event"), "")
        return sentence(self.definition(), label, personal_channel_names(self.request.workspace))

    def suggestions(self) -> list[Suggestion]:
        return suggestions_for(self.request.workspace, self._value("event") or "")

    def first_step(self) -> list[forms.BoundField]:
        return self._step_fields("")

    def escalation_step(self) -> list[forms.BoundField]:
        return self._step_fields(_ESCALATION)

    def week(self) -> list[tuple[str, list[OpenPeriod]]]:
        days, start, end = (self._value(f"window_{name}") for name in _WINDOW[:3])
        return week_of(days if days and start and end else (), start or time(), end or time())

    def _step_fields(self, prefix: str) -> list[forms.BoundField]:
        return [*(self[f"{prefix}recipients_{name}"] for name in _RECIPIENTS), self[f"{prefix}channels"]]

    # For the services

    def definition(self) -> dict[str, Any]:
        """Build a definition from the fields. An invalid field counts as empty, so a preview always works."""
        return {
            "name": self._value("name") or "",
            "event": self._value("event") or "",
            "enabled": self._value("enabled"),
            "conditions": self.conditions.definition(),
            **self._step_definition(""),
            "cooldown_seconds": self._value("cooldown_seconds") or 0,
            "window": self._window() if self._value("window") else None,
            "escalation": self._escalation() if self._value("escalation") else None,
        }

    def save(self) -> Rule:
        with self.naming_fields():
            if self.object is None:
                return services.create_rule(self.request.user, self.request.workspace, self.definition())
            return services.update_rule(self.request.user, self.object, self.definition())

    @contextmanager
    def naming_fields(self) -> Iterator[None]:
        """Turn a refusal's dotted path into the name of the nearest field."""
        try:
            yield
        except Refusal as refusal:
            raise Invalid(refusal.problem.detail, attr=self._field_at(refusal.problem.attr or "")) from None

    def _field_at(self, attr: str) -> str | None:
        steps = attr.split(".")
        if steps[0] == "conditions" and len(steps) > 1 and steps[1].isdecimal():
            steps = [self.conditions.filled()[int(steps[1])], *(steps[2:] or ["field"])]
        names = ("_".join(steps[:end]) for end in range(len(steps), 0, -1))
        return next((_PARTS.get(name, name) for name in names if name in self.fields or name in _PARTS), None)

    def _value(self, name: str) -> Any:
        return value_of(self[name])

    def _step_definition(self, prefix: str) -> dict[str, Any]:
        recipients = {name: self._value(f"{prefix}recipients_{name}") or [] for name in _RECIPIENTS}
        return {
            "recipients": {**recipients, "outsiders": bool(recipients["outsiders"])},
            "channels": self._value(f"{prefix}channels") or [],
        }

    def _window(self) -> dict[str, Any]:
        window = {name: self._value(f"window_{name}") or "" for name in _WINDOW}
        times = {name: f"{window[name]:%H:%M}" for name in ("start", "end") if window[name]}
        return {**window, **times, "days": window["days"] or []}

    def _escalation(self) -> dict[str, Any]:
        return {
            "timeout_seconds": self._value(f"{_ESCALATION}timeout_seconds") or 0,
            **self._step_definition(_ESCALATION),
        }


def _flat(part: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Turn a definition into the fields' values. A nested part, such as the window, turns its switch on."""
    for key, value in part.items():
        if isinstance(value, Mapping):
            yield f"{prefix}{key}", True
            yield from _flat(value, f"{prefix}{key}_")
        else:
            yield f"{prefix}{key}", value


def _recipient_fields(part: str, teams: list[tuple[str, str]]) -> dict[str, forms.Field]:
    return {
        f"{part}_teams": chips("Teams", teams, help_text="" if teams else "There are no teams yet."),
        f"{part}_roles": chips("Roles", [(role.value, f"{role.label}s") for role in Role]),
        f"{part}_people": ListField(
            label="People", offers="people", help_text="Usernames, with commas between them."
        ),
        f"{part}_from_event": ListField(
            label="People named in the event",
            offers="person-paths",
            help_text="Fields that hold a username or an email address, such as driver.email.",
        ),
        f"{part}_outsiders": switch("Tell them even if they are not members"),
    }


def week_of(days: Collection[str], start: time, end: time) -> list[tuple[str, list[OpenPeriod]]]:
    """Return each day of the week with its open periods, for the form's picture of a window.

    A window that passes midnight continues on the next day, and Sunday's continues on Monday.
    """
    opens, closes = (moment.hour * 60 + moment.minute for moment in (start, end))
    overnight = closes <= opens
    week = []
    for number, day in enumerate(DAYS):
        carried = [OpenPeriod(0, closes)] if overnight and closes and DAYS[number - 1] in days else []
        own = [OpenPeriod(opens, _MINUTES_A_DAY if overnight else closes)] if day in days else []
        week.append((day_abbr[number], carried + own))
    return week


def grouped_entries(workspace: Workspace) -> dict[str, list[Entry]]:
    """Group the events that a rule can be about by their group, or else their type. Fleet groups go first."""
    groups = defaultdict(list)
    for entry in workspace.catalog.exclude(audience=Audience.PERSON).order_by("label"):
        groups[entry.group or capfirst(entry.type.replace("_", " "))].append(entry)
    return {name: groups[name] for name in sorted(groups, key=_group_order)}


def _group_order(group: str) -> tuple[int, str]:
    return _FLEET_GROUPS.index(group) if group in _FLEET_GROUPS else len(_FLEET_GROUPS), group.casefold()
