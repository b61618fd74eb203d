"""A silence's form. The services judge what it says; it only adds the questions that a person needs."""

from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.utils import timezone

from apps.base.errors import Invalid, NotFound
from apps.base.forms import source_meant
from apps.catalog.policy import load_catalog
from apps.events.globs import Glob
from apps.events.models import Event
from apps.events.pages.conditions import ConditionRows
from apps.events.pages.suggestions import Suggestion, suggestions_for
from apps.silences import services
from apps.silences.models import Silence, State
from apps.silences.shape import LONGEST_COMMENT, LONGEST_NAME, PARTS
from apps.workspaces.models import Workspace
from apps.workspaces.web.settings_page import SettingsForm

_AS_TYPED = {"autocomplete": "off", "autocapitalize": "none"}
_MINUTE = "%Y-%m-%dT%H:%M"


def _text(label: str, **options: Any) -> forms.CharField:
    return forms.CharField(label=label, required=False, widget=forms.TextInput(_AS_TYPED), **options)


def _local_time(label: str, **options: Any) -> forms.DateTimeField:
    widget = forms.DateTimeInput({"type": "datetime-local"}, _MINUTE)
    return forms.DateTimeField(label=label, widget=widget, **options)


class SilenceForm(SettingsForm):
    parts = {"Conditions": r"conditions_.*"}

    name = _text("Event name", help_text="Such as alert.firing. * stays between dots, and ** crosses them.")
    source = _text("Source", strip=False)
    subject = _text("Subject", strip=False)
    starts_at = _local_time("From", required=False, help_text="Leave it empty to start now.")
    ends_at = _local_time("Until")
    comment = forms.CharField(
        required=False,
        max_length=LONGEST_COMMENT,
        widget=forms.Textarea({"rows": 2}),
        help_text="Why, for the other admins.",
    )
    everything = forms.BooleanField(label="Yes, silence every event", required=False)

    def prepare(self) -> None:
        if self.object is None:
            self.initial = {"ends_at": timezone.now() + timedelta(hours=1), **self._like_the_event()}
        self.conditions = ConditionRows(self, self.object.conditions if self.object else [])

    def _like_the_event(self) -> dict[str, Any]:
        uid = self.request.GET.get("event")
        return services.definition_like(find_event(self.request.workspace, uid)) if uid else {}

    def suggestions(self) -> list[Suggestion]:
        return suggestions_under(self.request.workspace, self["name"].value() or "")

    @property
    def fields_by_attr(self) -> dict[str, str]:
        return {
            f"conditions.{number}.{part}": f"{row}_{part}"
            for number, row in enumerate(self.conditions.filled())
            for part in ("field", "values")
        }

    def clean(self) -> None:
        """An input shows neither seconds nor line breaks, so what was not touched stays as it was."""
        for name in {"source", "subject"} & self.cleaned_data.keys():
            self.cleaned_data[name] = source_meant(self.cleaned_data[name], self.initial.get(name, ""))
        for name in ("starts_at", "ends_at"):
            if (given := self.initial.get(name)) and self.data.get(name) == _as_shown(given):
                self.errors.pop(name, None)
                self.cleaned_data[name] = given

    def save(self) -> Silence:
        typed = {**self.cleaned_data, "conditions": self.conditions.definition()}
        definition, user = {part: typed[part] for part in PARTS}, self.request.user
        if self.object is None:
            return self._as_meant(services.create_silence(user, self.request.workspace, definition))
        agreed = self.object.matches_everything and self.object.state != State.ENDED
        return self._as_meant(services.update_silence(user, self.object, definition), agreed)

    def _as_meant(self, silence: Silence, agreed: bool = False) -> Silence:
        """A refusal here undoes the save."""
        if silence.state == State.ENDED:
            if self.object is None:
                raise Invalid("This time has passed. Choose one that is still to come.", attr="ends_at")
        elif silence.matches_everything and not (agreed or self.cleaned_data["everything"]):
            raise Invalid("This would silence every event. Narrow it, or tick the box.", attr="everything")
        return silence


def suggestions_under(workspace: Workspace, pattern: str) -> list[Suggestion]:
    """From the first of the catalog's events that the glob matches, or else from events of that very name."""
    pattern = pattern.strip()[:LONGEST_NAME]
    names = filter(Glob(pattern).matches, sorted(load_catalog(workspace.pk).entries))
    return suggestions_for(workspace, next(names, pattern)) if pattern.isprintable() else []


def find_event(workspace: Workspace, uid: str) -> Event:
    try:
        return Event.objects.get(workspace=workspace, uid=uid)
    except (Event.DoesNotExist, forms.ValidationError):
        raise NotFound("This workspace has no such event. It may have been pruned.") from None


def _as_shown(moment: datetime) -> str:
    return timezone.localtime(moment).strftime(_MINUTE)
