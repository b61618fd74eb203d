import json

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from apps.workspaces.accounts import shown_once
from apps.workspaces.web.guards import View
from apps.workspaces.web.settings_page import SettingsPage, SettingsRequest


class RevealingPage(SettingsPage):
    """Shows a new secret once, after a redirect, so that a reload makes no second one."""

    def reveal(self, request: SettingsRequest, template: str, **context: str | int) -> HttpResponse:
        """An `object_id` in `context` reaches the template as `object`."""
        shown_once.keep(request, self.url(request), json.dumps([template, context]))
        return redirect(self.url(request, "secret"))

    def more_views(self) -> dict[str, View]:
        return {"/secret": self.secret_view}

    def secret_view(self, request: SettingsRequest) -> HttpResponse:
        kept = shown_once.take(request, self.url(request))
        if kept is None:
            messages.info(request, "That is shown only once. If you did not copy it, make a new one.")
            return redirect(self.url(request))
        template, context = json.loads(kept)
        if "object_id" in context:
            context["object"] = self.find(request, context["object_id"])
        return self.show(request, template, **context)
