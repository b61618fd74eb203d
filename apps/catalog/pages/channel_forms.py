"""A channel's form, which holds only the fields of its kind, and the form that replays its failures."""

import re
from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.utils import timezone

from apps.base.errors import NotFound
from apps.catalog.entries import audiences_by_type
from apps.catalog.matrix import Switch, has_cell, set_cells
from apps.delivery import channels
from apps.delivery.channel_validation import MAX_NAME_LENGTH, RATES, TIMEOUTS
from apps.delivery.kinds import Kind, kind_named, team_kinds
from apps.delivery.models import Channel
from apps.delivery.pages.endpoint_form import WRITE_ONLY, EndpointForm, without_bom
from apps.delivery.replay import replay_channel
from apps.workspaces.web.settings_page import SettingsForm

# The tab that is open at first on the page that adds a channel.
FIRST_KIND = "slack"


class ChannelForm(EndpointForm):
    name = forms.CharField(max_length=MAX_NAME_LENGTH, help_text="Such as ops-alerts.")
    addresses = forms.CharField(widget=forms.Textarea({"rows": 3}), help_text="One email address a line.")
    types = forms.MultipleChoiceField(
        label="Types to send here",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="You can change these later, in the matrix.",
    )
    timeout_seconds = forms.FloatField(
        label="Time-out in seconds", min_value=TIMEOUTS[0], max_value=TIMEOUTS[1]
    )
    rate_per_second = forms.FloatField(
        label="Most sends a second",
        required=False,
        min_value=RATES[0],
        max_value=RATES[1],
        help_text="Leave it empty for no limit.",
    )
    notification_suppress = forms.BooleanField(
        label="Suppress",
        required=False,
        help_text="What is waiting and what comes is logged as skipped, and is not sent later.",
    )

    def values_of(self, obj: Channel) -> dict[str, Any]:
        return super().values_of(obj) | {"addresses": "\n".join(obj.addresses)}

    def prepare(self) -> None:
        self.kind = self.object.traits if self.object else self._chosen_kind()
        for name, setting in self.kind.settings.items():
            field = self.fields[name]
            field.label, field.help_text = setting.label or field.label, setting.help or field.help_text
            if not setting.web_address:
                # A browser would take the colon in a Telegram token for the start of a port, and refuse it.
                field.widget.input_type = "text"
        super().prepare()
        for name, setting in self.kind.settings.items():
            # A stored URL or header is never shown, so leaving it empty keeps it.
            kept_if_empty = self.object is not None and name in WRITE_ONLY
            self.fields[name].required = setting.required and not kept_if_empty
        if self.object is None:
            self._prepare_new()
        wanted = self._field_names()
        self.fields = {name: field for name, field in self.fields.items() if name in wanted}

    def clean_name(self) -> str:
        """The form trims a name and drops its line breaks, which is no wish to rename the channel."""
        typed, stored = self.cleaned_data["name"], self.initial.get("name", "")
        return str(stored if typed == re.sub(r"[\r\n]", "", stored).strip() else typed)

    def clean_addresses(self) -> list[str]:
        return re.split(r"[\r\n,;]+", without_bom(self.cleaned_data["addresses"]))

    def save(self) -> Channel:
        fields = self.to_save()
        actor, workspace = self.request.user, self.request.workspace
        if self.object:
            return channels.update_channel(actor, self.object, **fields)
        types = fields.pop("types")
        channel = channels.create_channel(actor, workspace, kind=self.kind.name, **fields)
        set_cells(actor, workspace, [Switch(type_, channel.name, True) for type_ in types])
        return channel

    def _chosen_kind(self) -> Kind:
        kind = self.request.GET.get("kind", FIRST_KIND).lower()
        if kind not in team_kinds():
            raise NotFound(f"There is no such kind of channel. Use {', '.join(team_kinds())}.")
        channels.require_may_set_up(self.request.user, kind)
        return kind_named(kind)

    def _prepare_new(self) -> None:
        types = audiences_by_type(self.request.workspace)
        offered = [(type_, type_) for type_ in types if has_cell(types[type_], personal=False)]
        self.fields["types"].choices = offered  # type: ignore[attr-defined]
        self.initial["timeout_seconds"] = self.kind.default_timeout_seconds
        self.initial["rate_per_second"] = self.kind.default_rate_per_second

    def _field_names(self) -> set[str]:
        names = {"remove_headers", "notification_suppress" if self.object else "types"}
        if self.kind.send:
            names |= {*self.kind.settings, "timeout_seconds", "rate_per_second"}
        if not self.kind.personal:
            names.add("name")
        return names


class ReplayForm(SettingsForm):
    edits = False

    since = forms.DateTimeField(
        label="Failed since",
        widget=forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M"),
        help_text="In your time zone.",
    )

    def prepare(self) -> None:
        self.initial["since"] = timezone.now() - timedelta(days=1)

    def clean_since(self) -> datetime:
        since: datetime = self.cleaned_data["since"]
        if since.year < 2000 or since > timezone.now():
            raise forms.ValidationError("Give a time between the year 2000 and now.")
        return since

    def save(self) -> int:
        return replay_channel(self.request.user, self.object, self.cleaned_data["since"])
