"""The form for a preset, with its preview on recent events. It leaves the checks to the services."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from django import forms
from django.http import QueryDict

from apps.base.forms import Inputs
from apps.catalog.models import Entry
from apps.delivery.pages.endpoint_form import without_bom
from apps.events.models import Audience, Event
from apps.presets import definitions, filters, services
from apps.presets.models import Preset
from apps.presets.policy import matches
from apps.presets.selectors import all_bridges
from apps.workspaces.models import GLOBAL
from apps.workspaces.page_kit import memberships
from apps.workspaces.page_kit.guards import PageRequest
from apps.workspaces.page_kit.settings_page import SettingsForm

_CODE = {"spellcheck": "false", "autocapitalize": "off", "autocomplete": "off", "rows": 2}

NEWEST_EVENTS = 5000
MOST_TRIED = 50
MOST_SHOWN = 6
_CHARACTERS_AROUND = 40


def patterns_in(typed: str) -> list[str]:
    """Split at white space. A pattern may contain a comma, so only a trailing comma is a separator."""
    return [pattern for word in without_bom(typed).split() if (pattern := word.removesuffix(","))]


def filter_in(typed: str) -> str:
    """Turn a browser's two-character line breaks into one, so that an error's position is right."""
    return without_bom(typed).replace("\r\n", "\n")


class TargetRows(forms.Widget):
    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[dict[str, str]]:
        assert isinstance(data, QueryDict)
        rows = zip(data.getlist("bridge"), data.getlist("route"), strict=False)
        return [{"bridge_id": bridge, "canonical_route": route} for bridge, route in rows]

    def inputs(self, targets: list[dict[str, str]] | None) -> Inputs:
        return {
            "bridge": [target["bridge_id"] for target in targets or ()],
            "route": [target["canonical_route"] for target in targets or ()],
        }


class PresetForm(SettingsForm):
    name = forms.CharField(required=False, help_text="Such as failed-runs.")
    events = forms.CharField(
        required=False,
        widget=forms.Textarea({**_CODE, "rows": 4}),
        help_text="One a line: an exact name, or a prefix with a dot and one final *, as in task.run_*.",
    )
    filter = forms.CharField(
        required=False,
        strip=False,
        widget=forms.Textarea({**_CODE, "placeholder": "Such as severity >= warning AND agent = coder"}),
        help_text=f"Optional. Compare {', '.join(filters.FIELDS)} by = != >= > <= <, and join by AND or OR.",
    )
    targets = forms.Field(required=False, widget=TargetRows)

    def values_of(self, obj: Preset) -> dict[str, Any]:
        return super().values_of(obj) | {"events": "\n".join(obj.events)}

    def prepare(self) -> None:
        self.bridges = list(all_bridges().values_list("name", flat=True))
        if self.object and self.object.built_in:
            self.fields["name"].disabled = True
            self.fields["name"].help_text = "A built-in preset keeps its name."

    def clean_events(self) -> list[str]:
        return patterns_in(self.cleaned_data["events"])

    def clean_filter(self) -> str:
        return filter_in(self.cleaned_data["filter"])

    def clean_targets(self) -> list[dict[str, str]]:
        """Restore the line breaks in stored routes.

        A browser drops them from a text input, so saving the form would otherwise change such a route.
        """
        stored = [target["canonical_route"] for target in self.initial.get("targets", ())]
        whole = {re.sub(r"[\r\n]", "", route): route for route in stored} | {one: one for one in stored}
        return [
            target | {"canonical_route": whole.get(target["canonical_route"], target["canonical_route"])}
            for target in self.cleaned_data["targets"]
        ]

    def save(self) -> Preset:
        if self.object is None:
            return services.create_preset(self.request.user, self.cleaned_data)
        return services.update_preset(self.request.user, self.object.name, self.cleaned_data)


@dataclass(frozen=True, slots=True)
class FilterError:
    """The message about an invalid filter, and the filter's text around the offending character."""

    message: str
    before: str
    at: str
    after: str


@dataclass(frozen=True, slots=True)
class Sample:
    event: Event
    holds: bool
    # The event's title. It is empty unless the operator is an admin of the event's workspace, because being
    # an operator gives no right to read a workspace's events.
    title: str


@dataclass(slots=True)
class Preview:
    """Which of the installation's recent events the typed patterns and filter would match."""

    patterns: Sequence[str]
    filter_error: FilterError | None = None
    # The typed words that are not valid patterns.
    malformed: list[str] = field(default_factory=list)
    # The patterns that match no eligible name.
    unmatched: list[str] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)

    @property
    def matching(self) -> int:
        return sum(sample.holds for sample in self.samples)

    @property
    def shown(self) -> list[Sample]:
        return sorted(self.samples, key=lambda sample: not sample.holds)[:MOST_SHOWN]


def eligible_names() -> list[str]:
    entries = Entry.objects.filter(workspace__slug=GLOBAL, notifies=True).exclude(audience=Audience.PERSON)
    return sorted(entries.values_list("name", flat=True))


def suggestions() -> dict[str, list[str]]:
    """The eligible names, by family."""
    families = defaultdict(list)
    for name in eligible_names():
        families[name.partition(".")[0]].append(name)
    return dict(families)


def preview_of(request: PageRequest, patterns: Sequence[str], text: str) -> Preview:
    typed, eligible = patterns[: definitions.MOST_PATTERNS], eligible_names()
    preview = Preview([pattern for pattern in typed if definitions.is_pattern(pattern)])
    preview.malformed = [pattern for pattern in typed if pattern not in preview.patterns]
    found = {pattern: [name for name in eligible if matches(pattern, name)] for pattern in preview.patterns}
    preview.unmatched = [pattern for pattern, names in found.items() if not names]
    try:
        condition = filters.parse(text)
    except filters.BadFilter as error:
        preview.filter_error = _filter_error(text, error)
        return preview
    readable = {member.workspace_id for member in memberships.of(request) if member.is_admin}
    for event in _recent({name for names in found.values() for name in names}):
        title = event.title if event.workspace_id in readable else ""
        preview.samples.append(Sample(event, condition.holds(event, event.workspace.slug), title))
    return preview


def _recent(names: set[str]) -> list[Event]:
    newest = Event.objects.order_by("-uid").values("uid")[:NEWEST_EVENTS]
    events = Event.objects.filter(uid__in=newest, name__in=names, from_outbox=False, merged_into=None)
    events = events.exclude(audience=Audience.PERSON).select_related("workspace").defer("body", "decisions")
    return list(events.order_by("-uid")[:MOST_TRIED])


def _filter_error(text: str, error: filters.BadFilter) -> FilterError:
    at = error.position - 1
    before = ("…" if at > _CHARACTERS_AROUND else "") + text[max(0, at - _CHARACTERS_AROUND) : at]
    after = text[at + 1 : at + _CHARACTERS_AROUND] + ("…" if len(text) > at + _CHARACTERS_AROUND else "")
    return FilterError(error.problem.detail, before, text[at : at + 1].strip() or " ", after)
