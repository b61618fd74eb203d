"""A preset's form. It checks nothing by itself, so it refuses in the words of the other surfaces."""

import re
from typing import Any

from django import forms
from django.http import QueryDict

from apps.base.forms import Inputs
from apps.delivery.pages.endpoint_form import without_bom
from apps.presets import filters, services
from apps.presets.bridges import all_bridges
from apps.presets.models import Preset
from apps.workspaces.web.settings_page import SettingsForm

_CODE = {"spellcheck": "false", "autocapitalize": "off", "autocomplete": "off", "rows": 2}


def patterns_in(typed: str) -> list[str]:
    """A pattern has no white space. It may hold a comma, so only one at its end counts as a separator."""
    return [pattern for word in without_bom(typed).split() if (pattern := word.removesuffix(","))]


def filter_in(typed: str) -> str:
    """A browser sends each line break as two characters, which would shift an error's position."""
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
        """An input drops line breaks, so a stored route that has some is known by the rest of it."""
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
