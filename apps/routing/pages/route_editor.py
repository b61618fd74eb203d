"""The list as it is being edited. It travels in one signed field, so its size costs no form fields."""

import json
import re
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Self

from django import forms
from django.core import signing
from django.http import QueryDict

from apps.base.errors import Invalid, Refusal
from apps.base.forms import source_meant
from apps.base.links import inbox_url
from apps.connectors.tools import load_tools
from apps.delivery.models import Channel
from apps.events.levels import Level
from apps.events.models import Event
from apps.events.planning import PERSONAL_CHANNELS
from apps.routing import definitions, placeholders, routes
from apps.routing.definitions import LONGEST_GLOB
from apps.routing.models import Automation
from apps.routing.pages.tool_inputs import fields_for, input_from
from apps.routing.policy import POST, POST_SCHEMA
from apps.workspaces.models import Workspace
from apps.workspaces.page_kit.settings_page import SettingsRequest

Stored = dict[str, Any]


def choice_of(target: Stored) -> str:
    """The target's value in the chooser."""
    return f"agent:{target['automation']}" if target["kind"] == "agent" else f"tool:{target['tool']}"


def target_for(choice: str, inputs: dict[str, Stored]) -> Stored:
    """`inputs` holds what was typed for each choice, so that a look at another tool loses nothing."""
    kind, _, name = choice.partition(":")
    if kind == "agent":
        return {"kind": "agent", "automation": name, "inputs": inputs}
    return {"kind": "tool", "tool": name, "input": inputs.get(choice, {}), "inputs": inputs}


def _new_target() -> Stored:
    return target_for(f"tool:{POST}", {})


@dataclass(slots=True)
class Draft:
    routes: list[Stored]
    # Of the stored list that the editing began with.
    version: str
    # The position of the route whose fields are drawn.
    open: int | None = None
    # The warnings that the person has just been shown.
    warned: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, workspace: Workspace) -> Self:
        # Read first: a save in between then makes this draft stale, and is not overwritten.
        version = routes.version_of(workspace)
        return cls(routes.routes_of(workspace), version)

    @classmethod
    def unpack(cls, packed: str, workspace: Workspace) -> Self:
        try:
            return cls(**signing.loads(packed, salt=f"routes.{workspace.pk}"))
        except signing.BadSignature:
            raise Invalid("This form is not this workspace's. Open Routes again.") from None

    def pack(self, workspace: Workspace) -> str:
        return signing.dumps(asdict(self), salt=f"routes.{workspace.pk}", compress=True)

    def to_save(self) -> list[Stored]:
        """In the API's shape."""
        return [
            route
            | {"deliver": [{key: one[key] for key in one if key != "inputs"} for one in route["deliver"]]}
            for route in self.routes
        ]

    def change(self, action: str, position: int | None) -> None:
        """Do what a button asks. One that the page would not have offered does nothing."""
        targets = [] if self.open is None else self.routes[self.open]["deliver"]
        match action, position:
            case "add", _ if len(self.routes) < definitions.MOST_ROUTES:
                self.routes.append({"match": {}, "deliver": [_new_target()]})
                self.open = len(self.routes) - 1
            case "open", int(at) if at < len(self.routes):
                self.open = at
            case "close", _:
                self.open = None
            case "remove", int(at) if at < len(self.routes):
                self._remove(at)
            case "add-target", _ if 0 < len(targets) < definitions.MOST_TARGETS:
                targets.append(_new_target())
            case "remove-target", int(at) if at < len(targets) > 1:
                del targets[at]

    def _remove(self, position: int) -> None:
        del self.routes[position]
        if self.open is not None and self.open >= position:
            self.open = None if self.open == position else self.open - 1


class Offers:
    """What a target can be in this workspace."""

    def __init__(self, workspace: Workspace) -> None:
        self._tools = load_tools(workspace.pk)
        channels = Channel.objects.filter(workspace=workspace).exclude(kind__in=PERSONAL_CHANNELS)
        self.channels = list(channels.order_by("name").values_list("name", flat=True))
        self._groups: dict[str, dict[str, str]] = defaultdict(dict)
        self._groups["Built in"][f"tool:{POST}"] = f"Post to a team channel ({POST})"
        for tool in self._tools.values():
            self._groups[tool.connector][f"tool:{tool.name}"] = tool.name
        for one in Automation.objects.filter(workspace=workspace).select_related("owner").order_by("name"):
            self._groups["Automations"][f"agent:{one.pk}"] = f"{one.name} (owned by {one.owner.username})"
        self._labels = {choice: label for group in self._groups.values() for choice, label in group.items()}

    def choices(self, target: Stored) -> list[Any]:
        """A target that is gone is still listed, or the browser would silently pick another."""
        groups: list[Any] = [(name, list(group.items())) for name, group in self._groups.items()]
        choice = choice_of(target)
        return groups if choice in self._labels else [(choice, self.label(target)), *groups]

    def label(self, target: Stored) -> str:
        if target.get("tool") == POST:
            return f"Post to {target['input'].get('channel') or 'a team channel'}"
        gone = f"{target['tool']} (not installed)" if "tool" in target else "A deleted automation"
        return self._labels.get(choice_of(target), gone)

    def description(self, target: Stored) -> str:
        if target.get("tool") == POST and not self.channels:
            return "There is no team channel yet. Add one under Channels."
        tool = self._tools.get(target.get("tool", ""))
        return tool.description[:300] if tool else ""

    def schema(self, name: str) -> Any:
        if name == POST:
            properties: Any = POST_SCHEMA["properties"]
            channel = properties["channel"] | {"enum": self.channels}
            return {**POST_SCHEMA, "properties": properties | {"channel": channel}}
        return self._tools[name].input_schema if name in self._tools else {}


MATCH = ("source", "name", "level")


class RouteForm(forms.Form):
    source = forms.CharField(
        required=False,
        strip=False,
        max_length=512,
        widget=forms.TextInput({"list": "sources", "placeholder": "Any source", "autocomplete": "off"}),
    )
    name = forms.CharField(
        label="Event name",
        required=False,
        max_length=LONGEST_GLOB,
        help_text="* stays between two dots, and ** crosses them.",
        widget=forms.TextInput({"list": "names", "placeholder": "Any name", "autocomplete": "off"}),
    )
    level = forms.ChoiceField(
        label="Minimum level",
        required=False,
        choices=[("", "Any level"), *((label, label) for label in Level.labels)],
    )

    def __init__(self, route: Stored, offers: Offers, data: QueryDict | None = None) -> None:
        super().__init__(data, initial=route["match"])
        self.route, self.offers = route, offers
        # An unbound form takes errors too: those of the service.
        self.cleaned_data = {}
        for position, target in enumerate(route["deliver"]):
            self._add_target(position, target)

    def _add_target(self, position: int, target: Stored) -> None:
        self.fields[f"target{position}"] = forms.ChoiceField(
            label="Send it to",
            choices=self.offers.choices(target),
            initial=choice_of(target),
            help_text=self.offers.description(target),
            widget=forms.Select({"hx-post": "", "hx-trigger": "change"}),
        )
        if target["kind"] == "tool":
            self.fields |= fields_for(self.offers.schema(target["tool"]), target["input"], f"input{position}")

    def clean_source(self) -> str:
        return source_meant(self.cleaned_data["source"], self.initial.get("source", ""))

    def typed(self) -> Stored:
        """The route as it was typed, less the fields that are at fault."""
        self.is_valid()
        match = {part: self.cleaned_data[part] for part in MATCH if self.cleaned_data.get(part)}
        targets = [self._typed_target(*numbered) for numbered in enumerate(self.route["deliver"])]
        return self.route | {"match": match, "deliver": targets}

    def _typed_target(self, position: int, drawn: Stored) -> Stored:
        inputs = dict(drawn.get("inputs", {}))
        if drawn["kind"] == "tool":
            schema = self.offers.schema(drawn["tool"])
            inputs[choice_of(drawn)] = input_from(schema, self.cleaned_data, f"input{position}")
        return target_for(self.cleaned_data.get(f"target{position}") or choice_of(drawn), inputs)

    def has_undrawn_input(self) -> bool:
        """Whether a tool was chosen and the page never got its fields, as when the network was down."""
        chosen = (self.cleaned_data.get(f"target{at}", "") for at in range(len(self.route["deliver"])))
        pairs = zip(chosen, map(choice_of, self.route["deliver"]), strict=True)
        return any(choice.startswith("tool:") and choice != drawn for choice, drawn in pairs)

    def at_fault_outside(self, target: int | None) -> bool:
        return any(not name.startswith((f"input{target}", f"target{target}")) for name in self.errors)

    def mark(self, path: list[str], detail: str) -> None:
        """Put a refusal on its field. `path` is as in `deliver.0.input`."""
        name = f"target{path[1]}" if path[:1] == ["deliver"] and path[1:] else "".join(path[1:2])
        self.add_error(name if name in self.fields else None, detail)

    def targets(self, sample: Event | None) -> list[dict[str, Any]]:
        return [
            {
                "chooser": self[f"target{position}"],
                "inputs": [self[name] for name in self.fields if name.startswith(f"input{position}")],
                "preview": preview_of(target, sample),
            }
            for position, target in enumerate(self.route["deliver"])
        ]


def preview_of(target: Stored, sample: Event | None) -> list[tuple[str, str]]:
    """Each part of the input as the tool would get it."""
    if sample is None:
        return []
    rendered = placeholders.render(target.get("input", {}), sample, inbox_url(sample.uid))
    return [
        (name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
        for name, value in rendered.items()
    ]


class Editor:
    def __init__(self, request: SettingsRequest) -> None:
        self.request, self.workspace = request, request.workspace
        self.offers = Offers(self.workspace)
        self.problem = ""
        self.form: RouteForm | None = None
        if request.method == "POST":
            self.draft = Draft.unpack(request.POST.get("draft", ""), self.workspace)
            self.form = self._form(request.POST)
        else:
            self.draft = Draft.of(self.workspace)

    @cached_property
    def stale(self) -> bool:
        return self.draft.version != routes.version_of(self.workspace)

    def act(self) -> bool:
        """Do what the pressed button says. True once the list is saved."""
        action, _, number = self.request.POST.get("do", "").partition(":")
        position = int(number) if re.fullmatch(r"[0-9]{1,3}", number) else None
        warned, self.draft.warned = self.draft.warned, []
        if not self._take_in(action, position):
            self.problem = "Mend the marked field first."
            return False
        unseen = self.form is not None and self.form.has_undrawn_input()
        self.draft.change(action, position)
        self.form = self._form()
        if action == "save" and unseen:
            self.problem = "Nothing was saved yet. You chose another tool, so check its input and save again."
            return False
        try:
            return action == "save" and self._save(warned)
        except Refusal as refusal:
            self._show(refusal)
            return False

    def _take_in(self, action: str, position: int | None) -> bool:
        """A fault stops everything but the removal of what holds it."""
        if self.form is None or self.draft.open is None or (action, position) == ("remove", self.draft.open):
            return True
        if self.form.at_fault_outside(position if action == "remove-target" else None):
            return False
        self.draft.routes[self.draft.open] = self.form.typed()
        return True

    def _save(self, warned: list[str]) -> bool:
        actor, wanted = self.request.user, self.draft.to_save()
        if not self.stale:
            checked = routes.check_routes(self.workspace, wanted)
            found = routes.warnings_for(actor, self.workspace, checked)
            warnings = [f"Route {warning.route + 1}: {warning.detail}" for warning in found]
            if set(warnings) - set(warned):
                self.draft.warned = warnings
                return False
        routes.save_routes(actor, self.workspace, wanted, self.draft.version)
        return True

    def _show(self, refusal: Refusal) -> None:
        self.problem = f"Nothing was saved. {refusal.problem.detail}"
        if found := re.fullmatch(r"routes\.(\d+)\.?(.*)", refusal.problem.attr or ""):
            self.draft.open = int(found[1])
            self.form = RouteForm(self.draft.routes[self.draft.open], self.offers)
            self.form.mark(found[2].split("."), refusal.problem.detail)

    def _form(self, data: Any = None) -> RouteForm | None:
        position = self.draft.open
        return None if position is None else RouteForm(self.draft.routes[position], self.offers, data)
