"""The Channels page. The catalog registers it, with each channel's types added; Bridges builds on it too."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, ClassVar

from django import forms
from django.contrib import admin, messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from apps.base.errors import NotFound
from apps.base.forms import showing_refusals
from apps.base.templatetags.parts import badge
from apps.delivery import channels
from apps.delivery.answers import Delivered
from apps.delivery.channel_validation import MAX_NAME_LENGTH, RATES, TIMEOUTS
from apps.delivery.kinds import SETTINGS, Kind, Setting, kind_named, team_kinds
from apps.delivery.models import Channel
from apps.delivery.pages.channel_health import Health, health_of
from apps.delivery.pages.endpoint_form import EndpointForm, without_bom
from apps.delivery.pages.replay_offers import offer_of, tell_replayed
from apps.delivery.replay import plan_channel_replay, replay_channel
from apps.workspaces.models import Workspace
from apps.workspaces.page_kit.buttons import Button, delete_button
from apps.workspaces.page_kit.guards import View
from apps.workspaces.page_kit.settings_page import SettingsForm, SettingsRequest, ShownOncePage

# The tab that is open at first on the page that adds a channel.
FIRST_KIND = "slack"

_TEST = Button("Test", "send", in_row=True, when=lambda channel: channel.traits.send is not None)


class ChannelForm(EndpointForm):
    """It holds only the fields of the channel's kind."""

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


class ChannelsPage(ShownOncePage):
    path, title, icon, position = "channels", "Channels", "radio-tower", 25
    intro = "The ways out of this workspace. In-app, email, push and phone reach people, the others a team."
    add_label = "Add a channel"
    form_class: ClassVar[type[ChannelForm]] = ChannelForm
    list_template, object_template = "delivery/channels.html", "catalog/channel.html"
    list_display: tuple[str, ...] = ("name", "kind_label", "state", "recently")

    def health(self, request: SettingsRequest, shown: list[Channel]) -> dict[int, Health]:
        return health_of(request.workspace, shown)

    @admin.display(description="Kind")
    def kind_label(self, channel: Channel) -> str:
        return channel.traits.label

    def state(self, channel: Any) -> str:
        return badge(*channel.health.state)

    def recently(self, channel: Any) -> str:
        return str(channel.off_because or channel.health.summary or "Nothing sent lately")

    def list_context(self, request: SettingsRequest, rows: list[Any]) -> dict[str, Any]:
        health = self.health(request, rows)
        for channel in rows:
            channel.health = health[channel.pk]
        return {"only_built_in": all(channel.personal for channel in rows)}

    def object_context(self, request: SettingsRequest, obj: Channel | None) -> dict[str, Any]:
        if obj is None:
            kinds = [kind for kind in team_kinds().values() if channels.may_set_up(request.user, kind.name)]
            return {"kinds": kinds}
        locked = not channels.may_set_up(request.user, obj.kind)
        turns_on = not (obj.enabled or locked)
        url = self.url(request, "enable_and_replay" if turns_on else "replay_all", obj.pk)
        return {
            "locked": locked,
            "offer": offer_of(plan_channel_replay(obj, once_on=turns_on), url, turns_on=turns_on),
            "health": self.health(request, [obj])[obj.pk],
        }

    def buttons_for(self, request: SettingsRequest, obj: Any, here: Callable[[Button], bool]) -> list[Any]:
        """An admin who may not set up this kind of channel gets only the Test button."""
        if obj is None or channels.may_set_up(request.user, obj.kind):
            return super().buttons_for(request, obj, here)
        return super().buttons_for(request, obj, lambda button: here(button) and button is _TEST)

    def saved(self, request: SettingsRequest, form: ChannelForm, obj: Channel) -> HttpResponse:
        if form.object is None and obj.secret:
            return self._show_secret(request, obj, title=f"Added {obj}")
        messages.success(request, f"Saved {obj}." if form.object else f"Added {obj}. Press Test to try it.")
        return redirect(self.url(request, "object", obj.pk))

    def _show_secret(self, request: SettingsRequest, channel: Channel, title: str) -> HttpResponse:
        template = "delivery/channel_secret.html"
        return self.show_once(request, template, title=title, object_id=channel.pk, secret=channel.secret)

    def more_views(self) -> dict[str, View]:
        return {**super().more_views(), "/<object_id>/replay": self.replay}

    def replay(self, request: SettingsRequest, object_id: str) -> HttpResponse:
        channel = self.find(request, object_id)
        form = ReplayForm(request, channel)
        if form.is_valid():
            with showing_refusals(form):
                tell_replayed(request, form.save())
                return redirect(self.url(request, "object", channel.pk))
        return self.show(request, "delivery/channel_replay.html", title=f"Replay on {channel}", form=form)

    @_TEST
    def test(self, request: SettingsRequest, channel: Channel) -> None:
        answer = channels.test_channel(request.user, channel)
        said = " ".join(str(part) for part in (answer.status, answer.detail) if part)
        if isinstance(answer, Delivered):
            messages.success(request, f"The test reached {channel}. {said and f'It answered: {said}'}")
        else:
            messages.error(request, f"The test of {channel} failed: {said}")

    @Button("Turn on", "power", in_row=True, when=lambda channel: not channel.enabled)
    def enable(self, request: SettingsRequest, channel: Channel) -> HttpResponse:
        """Go on to the channel's page, which offers to replay what it missed."""
        channels.update_channel(request.user, channel, enabled=True)
        messages.success(request, f"Turned on {channel}.")
        return redirect(self.url(request, "object", channel.pk))

    # These two are not among the usual buttons. `replay_offer.html` draws them beside the count of lines.
    @Button("Replay", "rotate-ccw", when=lambda _: False)
    def replay_all(self, request: SettingsRequest, channel: Channel) -> None:
        tell_replayed(request, replay_channel(request.user, channel))

    @Button("Turn on and replay", "rotate-ccw", when=lambda _: False)
    def enable_and_replay(self, request: SettingsRequest, channel: Channel) -> None:
        self.enable(request, channel)
        self.replay_all(request, channel)

    @Button(
        "New secret",
        "key-round",
        confirm="Make a new signing secret? Your receiver has a day to switch to it.",
        when=lambda channel: channel.traits.new_secret is not None,
    )
    def renew_secret(self, request: SettingsRequest, channel: Channel) -> HttpResponse:
        channel = channels.renew_secret(request.user, channel)
        return self._show_secret(request, channel, title=f"A new secret for {channel}")

    @Button(
        "Turn off",
        "power-off",
        confirm="Turn this channel off? What the matrix and rules would send it meanwhile is not kept.",
        when=lambda channel: channel.enabled and channel.traits.send is not None,
    )
    def disable(self, request: SettingsRequest, channel: Channel) -> None:
        channels.update_channel(request.user, channel, enabled=False)
        messages.success(request, f"Turned off {channel}.")

    delete = delete_button(
        channels.delete_channel,
        "Delete this channel? What it sent stays in the delivery log.",
        when=lambda channel: not channel.personal,
    )
