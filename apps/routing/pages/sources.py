"""The settings page for the ceilings of sources."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpResponse
from django.shortcuts import redirect

from apps.base.forms import showing_refusals
from apps.events.levels import Level
from apps.routing import sources
from apps.routing.models import Source
from apps.workspaces.page_kit.buttons import Button
from apps.workspaces.page_kit.settings_page import SettingsForm, SettingsPage, SettingsRequest

LEVELS = [(label, label.capitalize()) for label in Level.labels]


class CeilingForm(SettingsForm):
    name = forms.CharField(label="Source", strip=False, help_text="Exactly as its events will name it.")
    ceiling = forms.ChoiceField(choices=LEVELS, initial=Level.ATTENTION.label, widget=forms.RadioSelect)

    def clean_name(self) -> str:
        """Strip a typed name. A name from the list must match its source exactly, so it keeps its spaces."""
        name: str = self.cleaned_data["name"]
        return name if "listed" in self.data else name.strip()

    def save(self) -> None:
        values = self.cleaned_data
        sources.set_ceiling(self.request.user, self.request.workspace, values["name"], values["ceiling"])


@admin.register(Source)
class SourcesPage(SettingsPage):
    """Most sources have no row of their own, so the page knows them by name."""

    path, title, icon, position = "sources", "Sources", "arrow-up-to-line", 42
    intro = (
        "Routes see an event at no higher a level than its source's ceiling, which is info until you "
        "raise it. The inbox always keeps the sender's level."
    )
    object_template = None

    def changelist_view(self, request: Any, extra_context: Any = None) -> HttpResponse:
        form = CeilingForm(request)
        if form.is_valid():
            with showing_refusals(form):
                form.save()
                messages.success(request, "The ceiling of {name} is {ceiling}.".format(**form.cleaned_data))
                return redirect(self.url(request))
        listed = sources.sources_of(request.workspace)
        return self.show(
            request, "routing/sources.html", intro=self.intro, sources=listed, levels=LEVELS, form=form
        )

    @Button("Forget", "trash-2", for_list=True)
    def forget(self, request: SettingsRequest) -> None:
        name = request.POST.get("name", "")
        sources.forget_source(request.user, request.workspace, name)
        messages.success(request, f"Forgot the ceiling of {name}.")
