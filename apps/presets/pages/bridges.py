"""The settings page for bridges. It is the page for channels, with the presets that use each one."""

from collections import defaultdict
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html_join

from apps.delivery import channels
from apps.delivery.models import Channel
from apps.delivery.pages.channel_health import Health, health_of
from apps.delivery.pages.channels import ChannelForm, ChannelsPage
from apps.presets.models import Preset
from apps.presets.selectors import all_bridges
from apps.workspaces.models import Workspace
from apps.workspaces.page_kit.buttons import Button
from apps.workspaces.page_kit.settings_page import SettingsRequest
from apps.workspaces.workspaces import global_workspace


class BridgeForm(ChannelForm):
    def prepare(self) -> None:
        super().prepare()
        # A bridge is suppressed by a button, which asks first.
        self.fields.pop("notification_suppress", None)
        if self.object:
            self.fields["name"].help_text = "If you rename it, the presets that use it follow."

    def workspace_to_add_to(self) -> Workspace:
        return global_workspace()


@admin.register(Channel)
class BridgesPage(ChannelsPage):
    path, title, icon = "bridges", "Bridges", "cable"
    noun = "bridge"
    position, workspace_field = 82, None
    intro = "Where presets send. A bridge is a team channel of Global."
    add_label = "Add a bridge"
    empty = "Add Slack, a webhook, email or an Apprise service. Then make it a preset's target."
    form_class = BridgeForm
    list_template, object_template = "settings/list.html", "presets/bridge.html"
    list_display = ("name", "kind_label", "state", "used_by", "recently")
    ordering = ("name",)

    def get_queryset(self, request: Any) -> QuerySet[Channel]:
        return all_bridges()

    def health(self, request: SettingsRequest, shown: list[Channel]) -> dict[int, Health]:
        return health_of(global_workspace(), shown)

    def used_by(self, bridge: Any) -> str:
        return bridge.preset_links or "No preset"

    def list_context(self, request: SettingsRequest, rows: list[Any]) -> dict[str, Any]:
        links = _preset_links(request)
        for bridge in rows:
            bridge.preset_links = links.get(bridge.name)
        return super().list_context(request, rows)

    def object_context(self, request: SettingsRequest, obj: Channel | None) -> dict[str, Any]:
        links = obj and _preset_links(request).get(obj.name)
        return super().object_context(request, obj) | {"preset_links": links}

    @Button(
        "Suppress",
        "bell-off",
        in_row=True,
        confirm="Suppress this bridge? What is waiting and what comes is skipped, and is not sent later.",
        when=lambda bridge: not bridge.notification_suppress,
    )
    def suppress(self, request: SettingsRequest, bridge: Channel) -> None:
        channels.update_channel(request.user, bridge, notification_suppress=True)
        messages.success(request, f"Suppressed {bridge}. Its cursors advance, and nothing is sent.")

    @Button("Resume", "bell", in_row=True, when=lambda bridge: bridge.notification_suppress)
    def resume(self, request: SettingsRequest, bridge: Channel) -> HttpResponse:
        """It leads to the bridge's page, which offers to replay what had failed before."""
        channels.update_channel(request.user, bridge, notification_suppress=False)
        messages.success(request, f"{bridge} is no longer suppressed.")
        return redirect(self.url(request, "object", bridge.pk))


def _preset_links(request: SettingsRequest) -> dict[str, str]:
    """Links to the presets that use a bridge, by its name."""
    users = defaultdict(list)
    for preset in Preset.objects.order_by("name"):
        for name in {target["bridge_id"] for target in preset.targets}:
            users[name].append(
                (reverse("admin:presets-object", args=[request.workspace.slug, preset.pk]), preset.name)
            )
    return {name: format_html_join(", ", '<a href="{}">{}</a>', links) for name, links in users.items()}
