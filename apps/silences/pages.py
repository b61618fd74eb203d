from datetime import timedelta
from typing import Any

from django.contrib import admin, messages
from django.db.models import Case, F, QuerySet, When
from django.http import HttpResponse
from django.utils import timezone
from django.utils.html import format_html
from django.views.decorators.http import require_safe

from apps.base.errors import Invalid
from apps.base.templatetags.parts import badge, moment
from apps.base.words import listed
from apps.events.conditions import Condition
from apps.silences import services
from apps.silences.form import SilenceForm, find_event, suggestions_under
from apps.silences.models import Silence, State
from apps.workspaces.web.buttons import Button
from apps.workspaces.web.deleting import delete_button
from apps.workspaces.web.guards import View
from apps.workspaces.web.settings_page import SettingsPage, SettingsRequest

# What an item offers.
SPANS = {"1 hour": timedelta(hours=1), "1 day": timedelta(days=1)}
_TONES = {State.ACTIVE: "warn", State.UPCOMING: "note", State.ENDED: "plain"}


@admin.register(Silence)
class SilencesPage(SettingsPage):
    path, title, icon, position = "silences", "Silences", "bell-off", 50
    intro = "While a silence lasts, matching events reach the inbox already read, and go nowhere else."
    add_label, empty = "Add a silence", "Add one before planned work, or start one from an item in the inbox."
    form_class = SilenceForm
    object_template = "silences/silence.html"
    list_display = ("covers", "standing", "starts", "ends", "by")

    def get_queryset(self, request: Any) -> QuerySet[Silence]:
        return super().get_queryset(request).select_related("author")

    def get_ordering(self, request: Any) -> Any:
        """What is active, what comes next, then what ended last."""
        now = timezone.now()
        soonest = Case(When(ends_at__gt=now, then=F("starts_at")))
        return [soonest.asc(nulls_last=True), "-ends_at", "pk"]

    def more_views(self) -> dict[str, View]:
        return {"/suggestions": require_safe(self.suggestions)}

    def suggestions(self, request: SettingsRequest) -> HttpResponse:
        found = suggestions_under(request.workspace, request.GET.get("name", ""))
        return self.show(request, "events/suggestions.html", suggestions=found)

    def saved(self, request: SettingsRequest, form: Any, obj: Silence) -> HttpResponse:
        response = super().saved(request, form, obj)
        for warning in obj.warnings:
            messages.warning(request, warning)
        return response

    def covers(self, silence: Silence) -> str:
        conditions = map(Condition.read, silence.conditions)
        narrowed = " and ".join(f"{one.field} is {listed(one.values, 'or')}" for one in conditions)
        if not narrowed:
            return str(silence)
        return format_html('{}<br><span class="muted small">if {}</span>', silence, narrowed)

    @admin.display(description="State")
    def standing(self, silence: Silence) -> str:
        return badge(silence.state.label, _TONES[silence.state])

    @admin.display(description="From")
    def starts(self, silence: Silence) -> str:
        return moment(silence.starts_at)

    @admin.display(description="Until")
    def ends(self, silence: Silence) -> str:
        return moment(silence.ends_at)

    def by(self, silence: Silence) -> str:
        markup = '<div>{}<p class="muted small breaks">{}</p></div>'
        return format_html(markup, silence.author.username, silence.comment)

    @Button("End now", "bell-ring", in_row=True, when=lambda silence: silence.state == State.ACTIVE)
    def end(self, request: SettingsRequest, silence: Silence) -> None:
        services.end_silence(request.user, silence)
        messages.success(request, f"Ended the silence of {silence}.")

    delete = delete_button(services.delete_silence, "Delete this silence? What it skipped stays skipped.")

    @Button("Silence", "bell-off", for_list=True, when=lambda _: False)
    def like(self, request: SettingsRequest) -> None:
        """It is pressed on an item, so the list does not show it."""
        event = find_event(request.workspace, request.POST.get("event", ""))
        if (span := SPANS.get(request.POST.get("for", ""))) is None:
            raise Invalid(f"Choose {listed(SPANS, 'or')}.")
        silence = services.silence_like(request.user, event, timezone.now() + span)
        messages.success(request, format_html("Silenced {} until {}.", silence, moment(silence.ends_at)))
