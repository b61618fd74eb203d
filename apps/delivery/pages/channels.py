"""The Channels page. The catalog registers it, with each channel's types added; Bridges builds on it too."""

from collections.abc import Callable
from typing import Any, ClassVar

from django.contrib import admin, messages
from django.http import HttpResponse
from django.shortcuts import redirect

from apps.base.forms import showing_refusals
from apps.base.templatetags.parts import badge
from apps.delivery import channels
from apps.delivery.answers import Delivered
from apps.delivery.kinds import team_kinds
from apps.delivery.models import Channel
from apps.delivery.pages.channel_forms import ChannelForm, ReplayForm
from apps.delivery.pages.channel_health import Health, health_of
from apps.delivery.pages.offers import offer_of, tell_replayed
from apps.delivery.replay import replay_channel, survey_channel
from apps.workspaces.web.buttons import Button
from apps.workspaces.web.deleting import delete_button
from apps.workspaces.web.guards import View
from apps.workspaces.web.revealing import RevealingPage
from apps.workspaces.web.settings_page import SettingsRequest

_TEST = Button("Test", "send", in_row=True, when=lambda channel: channel.traits.send is not None)


class ChannelsPage(RevealingPage):
    path, title, icon, position = "channels", "Channels", "radio-tower", 25
    intro = "The ways out of this workspace. In-app, email and push reach people; the others reach a team."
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
            "offer": offer_of(survey_channel(obj, once_on=turns_on), url, turns_on=turns_on),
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
        return self.reveal(request, template, title=title, object_id=channel.pk, secret=channel.secret)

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
