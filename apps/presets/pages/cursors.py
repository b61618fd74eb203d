"""The settings page that lists and replays cursors."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpResponse, QueryDict
from django.views.decorators.http import require_POST

from apps.base.errors import Conflict, Invalid
from apps.delivery.models import Line
from apps.delivery.pages.replay_offers import offer_of, tell_replayed
from apps.presets import cursors
from apps.presets.models import Preset
from apps.workspaces.page_kit.buttons import Button
from apps.workspaces.page_kit.guards import View, safe_redirect
from apps.workspaces.page_kit.settings_page import SettingsPage, SettingsRequest

_ADVANCED = {"": None, "true": True, "false": False}


class ServiceFilter(admin.SimpleListFilter):
    """A filter that only shows its choices. `list_cursors` applies them, for the list and Replay alike."""

    def queryset(self, request: Any, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset


class ByPreset(ServiceFilter):
    title = parameter_name = "preset"

    def lookups(self, request: Any, model_admin: Any) -> list[tuple[str, str]]:
        names = {*Preset.objects.values_list("name", flat=True), request.GET.get("preset", "")} - {""}
        return [(name, name) for name in sorted(names)]


class ByState(ServiceFilter):
    title, parameter_name = "state", "advanced"

    def lookups(self, request: Any, model_admin: Any) -> list[tuple[str, str]]:
        return [("false", "Not advanced"), ("true", "Advanced")]


@admin.register(Line)
class CursorsPage(SettingsPage):
    path, title, icon = "cursors", "Cursors", "milestone"
    noun = "cursor"
    position, workspace_field = 84, None
    intro = (
        "One for each target of each event. It advances once the event is delivered, or skipped by choice."
    )
    empty = "Give a preset a target. Each event that it sends then leaves a cursor here."
    list_template, object_template = "presets/cursors.html", None
    list_display = ("name",)
    list_filter = (ByPreset, ByState)
    search_fields, search_help_text = ("event__sender_id",), "An event's exact id"
    ordering = ("-pk",)

    def get_queryset(self, request: Any) -> QuerySet[Line]:
        return cursors.list_cursors(request.user, **_filters(request.GET))

    def get_search_results(self, request: Any, queryset: Any, search_term: str) -> tuple[Any, bool]:
        return queryset, False

    def list_context(self, request: SettingsRequest, rows: list[Any]) -> dict[str, Any]:
        plan = cursors.plan_cursor_replay(request.user, **_filters(request.GET))
        going, query = plan.going, request.GET.copy()
        for line in rows:
            line.cursor, line.replayable = cursors.describe(line), line.pk in going
        query.pop("p", None)
        return {
            "offer": offer_of(plan, f"{self.url(request, 'replay')}?{query.urlencode()}".removesuffix("?"))
        }

    def more_views(self) -> dict[str, View]:
        return {"/replay": require_POST(self.replay_listed)}

    def replay_listed(self, request: SettingsRequest) -> HttpResponse:
        filters = _filters(request.GET)
        try:
            tell_replayed(request, cursors.replay_cursors(request.user, **filters))
        except Conflict as refusal:
            messages.error(request, refusal.problem.detail)
        return safe_redirect(request.POST.get("next", ""), self.url(request))

    @Button("Replay", "rotate-ccw", in_row=True, when=lambda line: line.replayable)
    def replay(self, request: SettingsRequest, line: Line) -> None:
        tell_replayed(request, cursors.replay_cursors(request.user, consumer_id=line.pk))


def _filters(query: QueryDict) -> dict[str, Any]:
    advanced = query.get("advanced", "")
    if advanced not in _ADVANCED:
        raise Invalid("Give advanced as true or false.", attr="advanced")
    return {"preset": query.get("preset"), "subject_id": query.get("q"), "advanced": _ADVANCED[advanced]}
