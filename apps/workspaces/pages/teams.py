from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Count, QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect

from apps.workspaces import teams
from apps.workspaces.models import Team
from apps.workspaces.web.buttons import Button
from apps.workspaces.web.settings_page import Section, SettingsForm, SettingsPage, SettingsRequest


class TeamForm(SettingsForm):
    name = forms.CharField(max_length=100, help_text="Such as dispatcher or on-call.")

    def save(self) -> Team:
        if self.object is None:
            return teams.create_team(self.request.user, self.request.workspace, **self.cleaned_data)
        return teams.rename_team(self.request.user, self.object, **self.cleaned_data)


@admin.register(Team)
class TeamsPage(SettingsPage):
    path, title, icon = "teams", "Teams", "users-round"
    section, position = Section.PEOPLE, 120
    intro = "A team names several people at once, so that settings need no change when its members do."
    add_label, empty = "Add a team", "Add a team such as on-call, then put members in it."
    form_class = TeamForm
    list_display = ("name", "size")
    search_fields = ("name",)
    ordering = ("name",)

    def get_queryset(self, request: Any) -> QuerySet[Team]:
        return super().get_queryset(request).annotate(size=Count("members"))

    @admin.display(description="Members")
    def size(self, team: Any) -> int:
        return int(team.size)

    @Button("Delete", "trash-2", danger=True, confirm="Delete this team? Its members stay in the workspace.")
    def delete(self, request: SettingsRequest, team: Team) -> HttpResponse:
        teams.delete_team(request.user, team)
        messages.success(request, f"Deleted {team}.")
        return redirect(self.url(request))
