"""A channel's form, which holds only the fields of its kind, and the form that replays its failures."""

import re
from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.utils import timezone

from apps.base.errors import NotFound
from apps.delivery import channels
from apps.delivery.channel_validation import MAX_NAME_LENGTH, RATES, TIMEOUTS
from apps.delivery.kinds import SETTINGS, Kind, Setting, kind_named, team_kinds
from apps.delivery.models import Channel
from apps.delivery.pages.endpoint_form import EndpointForm, without_bom
from apps.delivery.replay import replay_channel
from apps.workspaces.models import Workspace
from apps.workspaces.web.settings_page import SettingsForm

# The tab that is open at first on the page that adds a channel.
FIRST_KIND = "slack"


class ChannelForm(EndpointForm):
    name = forms.CharField(max_length=MAX_NAME_LENGTH, help_text="Such as ops-alerts.")
    addresses = forms.CharField(widget=forms.Textarea({"rows": 3}), help_text="One email address a line.")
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
            self._fit_field(name, setting)
        super().prepare()
        if self.object is None:
            self.initial["timeout_seconds"] = self.kind.default_timeout_seconds
            self.initial["rate_per_second"] = self.kind.default_rate_per_second
        for name in self._unused_fields():
            del self.fields[name]

    def clean_name(self) -> str:
        """The form trims a name and drops its line breaks. If that is the only difference, keep the name."""
        typed, stored = self.cleaned_data["name"], self.initial.get("name", "")
        return str(stored if typed == re.sub(r"[\r\n]", "", stored).strip() else typed)

    def clean_addresses(self) -> list[str]:
        return re.split(r"[\r\n,;]+", without_bom(self.cleaned_data["addresses"]))

    def save(self) -> Channel:
        actor, fields = self.request.user, self.to_save()
        if self.object:
            return channels.update_channel(actor, self.object, **fields)
        return channels.create_channel(actor, self.workspace_to_add_to(), kind=self.kind.name, **fields)

    def workspace_to_add_to(self) -> Workspace:
        return self.request.workspace

    def _chosen_kind(self) -> Kind:
        kind = self.request.GET.get("kind", FIRST_KIND).lower()
        if kind not in team_kinds():
            raise NotFound(f"There is no such kind of channel. Use {', '.join(team_kinds())}.")
        channels.require_may_set_up(self.request.user, kind)
        return kind_named(kind)

    def _fit_field(self, name: str, setting: Setting) -> None:
        field = self.fields[name]
        field.label, field.help_text = setting.label or field.label, setting.help or field.help_text
        field.required = setting.required
        if not setting.web_address:
            # A browser would take the colon in a Telegram token for the start of a port, and refuse it.
            field.widget.input_type = "text"

    def _unused_fields(self) -> list[str]:
        unused = [name for name in SETTINGS if name not in self.kind.settings]
        if self.kind.send is None:
            unused += ["timeout_seconds", "rate_per_second"]
        if self.kind.personal:
            unused.append("name")
        if self.object is None:
            unused.append("notification_suppress")
        return unused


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
