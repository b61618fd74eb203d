from typing import Any

from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.utils import timezone

from apps.base.templatetags.parts import badge
from apps.delivery.pages.deliveries import log_url
from apps.delivery.pages.offers import offer_of, tell_replayed
from apps.routing import automations, runs
from apps.routing.matching import describe
from apps.routing.models import Automation, Schedule
from apps.routing.pages.automation_form import SCHEDULES, AutomationForm
from apps.routing.replays import replay_automation, survey_automation
from apps.routing.standstills import runner_trouble
from apps.workspaces.web.buttons import Button
from apps.workspaces.web.deleting import delete_button
from apps.workspaces.web.settings_page import SettingsPage, SettingsRequest


@admin.register(Automation)
class AutomationsPage(SettingsPage):
    path, title, icon, position = "automations", "Automations", "bot", 46
    intro = "An automation gathers what routes send it, and starts an agent with the batch."
    add_label, empty = "Add an automation", "Add one that starts your agent, then point a route at it."
    form_class, object_template = AutomationForm, "routing/automation.html"
    list_display = ("name", "state", "owner", "runner", "allowance")
    ordering = ("name",)

    def get_queryset(self, request: Any) -> QuerySet[Automation]:
        used = runs.allowance_used(timezone.now())
        found = super().get_queryset(request).select_related("owner", "channel")
        return found.annotate(mine=Q(owner=request.user), used=used)

    def state(self, automation: Automation) -> str:
        if automation.enabled and runner_trouble(automation):
            return badge("Cannot run", "warn")
        if automation.enabled:
            manual = automation.schedule == Schedule.MANUAL
            return badge("Manual: takes no events") if manual else badge("On", "good")
        return badge("Off: too many runs", "bad") if automation.tripped_at else badge("Off")

    def runner(self, automation: Automation) -> str:
        return str(automation.tool or automation.channel or "A deleted channel")

    @admin.display(description="Last hour")
    def allowance(self, automation: Any) -> str:
        most = automation.max_runs_per_hour
        return f"{automation.used:,} of {most:,} run{pluralize(most)}"

    def object_context(self, request: SettingsRequest, obj: Any) -> dict[str, Any]:
        if obj is None:
            return {}
        turns_on = obj.mine and not obj.enabled
        url = self.url(request, "enable_and_replay" if turns_on else "replay", obj.pk)
        return {
            "state": self.state(obj),
            "runner": self.runner(obj),
            "allowance": self.allowance(obj),
            "starts": SCHEDULES[obj.schedule],
            "takes": describe(obj.match),
            "runs": runs.recent_runs(obj),
            "runner_trouble": runner_trouble(obj),
            "offer": offer_of(survey_automation(obj, once_on=turns_on), url, turns_on=turns_on),
            "log_url": log_url(request.workspace, channel=obj.name),
        }

    @Button("Turn on", "power", in_row=True, when=lambda one: one.mine and not one.enabled)
    def enable(self, request: SettingsRequest, automation: Automation) -> HttpResponse:
        """It leads to the automation's page, which offers to replay what it missed."""
        automations.update_automation(request.user, automation, enabled=True)
        messages.success(request, f"Turned on {automation}.")
        return redirect(self.url(request, "object", automation.pk))

    @Button(
        "Turn off",
        "power-off",
        confirm="Turn this automation off? Only its owner can turn it on again.",
        when=lambda one: one.enabled,
    )
    def disable(self, request: SettingsRequest, automation: Automation) -> None:
        automations.update_automation(request.user, automation, enabled=False)
        messages.success(request, f"Turned off {automation}.")

    # The page draws these two in its offer, beside the count.
    @Button("Replay", "rotate-ccw", when=lambda _: False)
    def replay(self, request: SettingsRequest, automation: Automation) -> HttpResponse:
        tell_replayed(request, replay_automation(request.user, automation))
        return redirect(self.url(request, "object", automation.pk))

    @Button("Turn on and replay", "rotate-ccw", when=lambda _: False)
    def enable_and_replay(self, request: SettingsRequest, automation: Automation) -> HttpResponse:
        self.enable(request, automation)
        return self.replay(request, automation)

    delete = delete_button(
        automations.delete_automation, "Delete this automation? Routes to it will skip it."
    )
