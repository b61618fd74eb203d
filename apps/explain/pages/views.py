from typing import Any

from django.contrib import admin
from django.http import HttpResponse
from django.shortcuts import render

from apps.events.models import Event
from apps.explain.pages.asking import ask
from apps.explain.services import Asker
from apps.workspaces.web import places
from apps.workspaces.web.guards import PageRequest, signed_in
from apps.workspaces.web.settings_page import SettingsPage


@admin.register(Event)
class ExplainPage(SettingsPage):
    path, title, icon = "explain", "Explain", "message-circle-question-mark"
    position = 64
    intro = "See who would get an event, when, and why others would not. Nothing is stored or sent."
    object_template = None

    def changelist_view(self, request: Any, extra_context: Any = None) -> HttpResponse:
        asked = ask(request, Asker.enter(request.user, request.workspace))
        return self.show(request, "explain/settings.html", intro=self.intro, **asked)


@signed_in
def why(request: PageRequest) -> HttpResponse:
    workspace = places.enter(request, request.GET.get("workspace")).workspace
    asked = ask(request, Asker.enter(request.user, workspace, only_themselves=True))
    frame = {"title": "Why did I (not) get this?", "workspace": workspace, "own": True}
    return render(request, "explain/why.html", frame | asked)
