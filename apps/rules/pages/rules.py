from typing import Any

from django.contrib import admin, messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_POST

from apps.base.errors import Refusal
from apps.events.pages.suggestions import suggestions_for
from apps.rules import services
from apps.rules.models import Rule
from apps.rules.pages.form import RuleForm
from apps.rules.pages.overview import grouped_rules
from apps.rules.trial import try_rule
from apps.rules.warnings import warnings_for
from apps.workspaces.web.buttons import Button
from apps.workspaces.web.deleting import delete_button
from apps.workspaces.web.guards import View
from apps.workspaces.web.settings_page import Section, SettingsPage, SettingsRequest

_PEOPLE_SUGGESTED = 1000


@admin.register(Rule)
class RulesPage(SettingsPage):
    path, title, icon = "rules", "Rules", "list-checks"
    section, position = Section.CUSTOMIZATION, 100
    intro = "A rule says who is told when something happens, and who is next if nobody answers."
    add_label = "Add a rule"
    empty = "Add a rule such as: when a vehicle breaks down, tell the dispatchers by push."
    form_class, list_template, object_template = RuleForm, "rules/list.html", "rules/form.html"
    list_display = ("name",)
    search_fields = ("name", "event")
    list_per_page = 250
    ordering = ("name", "pk")

    def more_views(self) -> dict[str, View]:
        return {
            "/preview": require_POST(self.preview),
            "/suggestions": require_GET(self.suggestions),
            "/test": require_POST(self.trial),
        }

    def list_context(self, request: SettingsRequest, rows: list[Rule]) -> dict[str, Any]:
        def with_buttons(one: Any) -> tuple[Any, Any]:
            return one, self.buttons_for(request, one.rule, lambda button: button.in_row)

        groups = grouped_rules(request.workspace, rows)
        return {"groups": [(group, [with_buttons(one) for one in listed]) for group, listed in groups]}

    def object_context(self, request: SettingsRequest, obj: Rule | None) -> dict[str, Any]:
        members = request.workspace.members.filter(active=True).order_by("person__username")
        return {
            "usernames": members.values_list("person__username", flat=True)[:_PEOPLE_SUGGESTED],
            "warnings": obj and warnings_for(request.workspace, obj),
        }

    def saved(self, request: SettingsRequest, form: Any, obj: Rule) -> HttpResponse:
        """A rule with warnings stays open, where they can be read and mended."""
        response = super().saved(request, form, obj)
        return (
            redirect(self.url(request, "object", obj.pk))
            if warnings_for(request.workspace, obj)
            else response
        )

    def preview(self, request: SettingsRequest) -> HttpResponse:
        return render(request, "rules/preview.html", {"form": RuleForm(request)})

    def suggestions(self, request: SettingsRequest) -> HttpResponse:
        found = suggestions_for(request.workspace, request.GET.get("event", ""))
        return render(request, "events/suggestions.html", {"suggestions": found})

    def trial(self, request: SettingsRequest) -> HttpResponse:
        form, results = RuleForm(request), []
        if form.is_valid():
            # No transaction stays open while receivers take their time.
            try:
                with form.naming_fields():
                    results = try_rule(request.user, request.workspace, form.definition())
            except Refusal as refusal:
                form.add_error(refusal.problem.attr, refusal.problem.detail)
        return render(request, "rules/trial.html", {"form": form, "results": results})

    @Button("Turn on", "power", in_row=True, when=lambda rule: not rule.enabled)
    def enable(self, request: SettingsRequest, rule: Rule) -> None:
        services.update_rule(request.user, rule, {"enabled": True})
        messages.success(request, f"Turned on {rule}.")

    @Button(
        "Turn off",
        "power-off",
        confirm="Turn this rule off? What it holds is skipped, and nothing escalates.",
        in_row=True,
        when=lambda rule: rule.enabled,
    )
    def disable(self, request: SettingsRequest, rule: Rule) -> None:
        services.update_rule(request.user, rule, {"enabled": False})
        messages.success(request, f"Turned off {rule}.")

    delete = delete_button(
        services.delete_rule, "Delete this rule? What it holds is skipped, and nothing escalates."
    )
