"""The settings page that lists and edits presets."""

from collections.abc import Mapping
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.views.decorators.http import require_POST

from apps.presets import built_in, definitions, selectors, services
from apps.presets.models import Preset
from apps.presets.pages.form import PresetForm, Preview, filter_in, patterns_in, preview_of, suggestions
from apps.presets.selectors import all_bridges
from apps.workspaces.models import DEFAULT_PROFILE, Profile
from apps.workspaces.page_kit.buttons import delete_button
from apps.workspaces.page_kit.guards import View, safe_redirect
from apps.workspaces.page_kit.settings_page import SettingsPage, SettingsRequest


@admin.register(Preset)
class PresetsPage(SettingsPage):
    path, title, icon = "presets", "Presets", "split"
    position, workspace_field = 80, None
    intro = "A preset sends matching events of every workspace to bridges. Only operators see them."
    add_label = "Add a preset"
    form_class = PresetForm
    list_template, object_template = "presets/list.html", "presets/preset.html"
    list_display = ("name",)
    search_fields = ("name",)
    ordering = ("-built_in", "name")

    def get_queryset(self, request: Any) -> QuerySet[Preset]:
        return super().get_queryset(request).prefetch_related("off_in")

    def list_context(self, request: SettingsRequest, rows: list[Any]) -> dict[str, Any]:
        profiles = sorted(Profile.objects.all(), key=lambda one: (one.name != DEFAULT_PROFILE, one.name))
        bridges = {bridge.name: bridge for bridge in all_bridges()}
        for preset in rows:
            preset.default_changed = built_in.update_available(preset)
            preset.switches = [(profile, profile not in preset.off_in.all()) for profile in profiles]
            preset.targets_with_bridges = [
                (target, bridges.get(target["bridge_id"])) for target in preset.targets
            ]
        return {}

    def object_context(self, request: SettingsRequest, obj: Preset | None) -> dict[str, Any]:
        if request.method == "POST" or obj is None:
            preview = _preview_of_typed(request)
        else:
            preview = preview_of(request, obj.events, obj.filter)
        context = {"preview": preview, "suggestions": suggestions(), "most_targets": definitions.MOST_TARGETS}
        return context | (_comparison(obj) if obj else {})

    def more_views(self) -> dict[str, View]:
        return {
            "/preview": require_POST(self.preview),
            "/<object_id>/switch": require_POST(self.switch),
            "/<object_id>/reset": require_POST(self.reset),
        }

    def preview(self, request: SettingsRequest) -> HttpResponse:
        context = {"preview": _preview_of_typed(request)}
        return HttpResponse(render_to_string("presets/preview.html", context))

    def switch(self, request: SettingsRequest, object_id: str) -> HttpResponseBase:
        preset, on = self.find(request, object_id), "enabled" in request.POST
        profile = selectors.profile_named(request.POST.get("profile"))
        services.switch_preset(request.user, preset.name, profile.name, on)
        messages.success(request, f"{preset} is {'on' if on else 'off'} in the profile {profile.name}.")
        return safe_redirect(request.POST.get("next", ""), self.url(request))

    def reset(self, request: SettingsRequest, object_id: str) -> HttpResponse:
        preset = self.find(request, object_id)
        services.reset_preset(request.user, preset.name, keep_targets="keep_targets" in request.POST)
        messages.success(request, f"Reset {preset} to its default.")
        return redirect(self.url(request, "object", preset.pk))

    delete = delete_button(
        lambda person, preset: services.delete_preset(person, preset.name),
        "Delete this preset? What is waiting is still sent.",
        when=lambda preset: not preset.built_in,
    )


def _preview_of_typed(request: SettingsRequest) -> Preview:
    typed = request.POST
    return preview_of(request, patterns_in(typed.get("events", "")), filter_in(typed.get("filter", "")))


def _comparison(preset: Preset) -> dict[str, Any]:
    """Compare a built-in preset with this release's default, field by field, if the two differ."""
    changed = built_in.update_available(preset)
    if not (preset.name in built_in.DEFAULTS and (changed or built_in.user_modified(preset))):
        return {}
    own, default = _lines(preset.content), _lines(built_in.DEFAULTS[preset.name].content)
    return {"default_changed": changed, "comparison": [(name, own[name], default[name]) for name in own]}


def _lines(content: Mapping[str, Any]) -> dict[str, list[str]]:
    return {
        "Events": content["events"],
        "Filter": [content["filter"]] if content["filter"] else [],
        "Targets": [f"{target['bridge_id']}:{target['canonical_route']}" for target in content["targets"]],
    }
