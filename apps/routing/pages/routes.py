from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from django.contrib import admin, messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect

from apps.delivery.pages.offers import offer_of, tell_replayed
from apps.events.levels import Level
from apps.events.models import Event
from apps.events.reasons import Reason
from apps.routing import definitions, placeholders
from apps.routing.matching import Match, describe
from apps.routing.models import Route, Source
from apps.routing.pages.route_editor import Editor, RouteForm, Stored, preview_of
from apps.routing.replays import replay_routes, survey_routes
from apps.routing.sources import sources_of
from apps.routing.warnings import Obstacles
from apps.workspaces.models import Person, Workspace
from apps.workspaces.page_kit.buttons import Button
from apps.workspaces.page_kit.guards import View
from apps.workspaces.page_kit.settings_page import SettingsPage, SettingsRequest

LOOKED_AT = 200


@dataclass(frozen=True, slots=True)
class Catch:
    taken: list[Event]
    # Those that only their source's ceiling keeps out.
    capped: list[Event]

    @property
    def capped_sources(self) -> list[str]:
        return sorted({event.source for event in self.capped})


def recent_events(workspace: Workspace) -> list[Event]:
    """Personal events are dropped after the limit, so that a flood of them cannot lengthen the search."""
    ceilings = dict(Source.objects.filter(workspace=workspace).values_list("name", "ceiling"))
    latest = Event.objects.filter(workspace=workspace).defer("data", "decisions").order_by("-uid")
    events = [event for event in latest[:LOOKED_AT] if not event.private]
    for event in events:
        event.routed_level = min(event.level, ceilings.get(event.source, Level.INFO))
    return events


def catch_of(stored: Stored, events: list[Event]) -> Catch:
    match = Match.read(stored)
    concerns = cache(match.concerns)
    concerned = [event for event in events if concerns(event.name, event.source)]
    return Catch(
        taken=[event for event in concerned if not match.declines(event)],
        capped=[event for event in concerned if match.declines(event) is Reason.CEILING],
    )


class Drawing:
    def __init__(self, editor: Editor) -> None:
        self.editor, self.draft, self.workspace = editor, editor.draft, editor.workspace
        self.events = recent_events(self.workspace)

    @cached_property
    def stored(self) -> dict[str, Route]:
        return {str(route.pk): route for route in self.workspace.routes.select_related("author")}

    @cached_property
    def obstacles(self) -> dict[Person, Obstacles]:
        authors = {route.author for route in self.stored.values()}
        return {author: Obstacles(author, self.workspace) for author in authors}

    def context(self) -> dict[str, Any]:
        whole = {
            "draft": self.draft,
            "packed": self.draft.pack(self.workspace),
            "rows": [self._row(route) for route in self.draft.to_save()],
            "warnings": self.draft.warned,
            "problem": self.editor.problem,
            "stale": self.editor.stale,
            "unsaved": self.editor.request.method == "POST",
            "looked_at": len(self.events),
            "most_routes": definitions.MOST_ROUTES,
        }
        return whole | (self._open_context(self.editor.form) if self.editor.form else {})

    def _row(self, route: Stored) -> dict[str, Any]:
        return {
            "route": route,
            "name": describe(route["match"]),
            "targets": [self.editor.offers.label(target) for target in route["deliver"]],
            "catch": catch_of(route["match"], self.events),
            "warnings": self._in_the_way_of(route),
        }

    def _in_the_way_of(self, route: Stored) -> list[str]:
        """As its author stands today. A new or changed route is unchecked, and is judged at the save."""
        stored = self.stored.get(route.get("id", ""))
        if stored is None or stored.disabled or self.draft.warned:
            return []
        if (stored.match, stored.deliver) != (route["match"], route["deliver"]):
            return []
        return list(dict.fromkeys(detail for _, detail in self.obstacles[stored.author].of_route(route)))

    def _open_context(self, form: RouteForm) -> dict[str, Any]:
        trial = self._trial(form.route)
        return trial | {
            "form": form,
            "targets": form.targets(trial["sample"]),
            "most_targets": definitions.MOST_TARGETS,
            "placeholders": ["{{" + name + "}}" for name in placeholders.NAMES],
            "sources": sources_of(self.workspace),
            "names": sorted({event.name for event in self.events}),
        }

    def preview_context(self) -> dict[str, Any]:
        if self.editor.form is None:
            return {}
        route = self.editor.form.typed()
        trial = self._trial(route)
        return trial | {"previews": [preview_of(target, trial["sample"]) for target in route["deliver"]]}

    def _trial(self, route: Stored) -> dict[str, Any]:
        catch = catch_of(route["match"], self.events)
        sample = next(iter(catch.taken or catch.capped or self.events), None)
        return {"catch": catch, "sample": sample, "looked_at": len(self.events)}


@admin.register(Route)
class RoutesPage(SettingsPage):
    path, title, icon = "routes", "Routes", "route"
    position = 40
    intro = "A route sends matching events to a team channel, a connector's tool or an automation."
    object_template = None

    def more_views(self) -> dict[str, View]:
        return {"/preview": require_POST(self.preview)}

    def changelist_view(self, request: Any, extra_context: Any = None) -> HttpResponse:
        editor, by_htmx = Editor(request), "HX-Request" in request.headers
        if request.method == "POST" and editor.act():
            messages.success(request, "Saved the routes.")
            return (HttpResponseClientRedirect if by_htmx else redirect)(self.url(request))
        template = "editor" if by_htmx else "page"
        drawn = Drawing(editor).context()
        if template == "page":
            drawn["offer"] = offer_of(survey_routes(request.workspace), self.url(request, "replay"))
        return self.show(request, f"routing/routes/{template}.html", intro=self.intro, **drawn)

    # The page draws it in its offer, beside the count.
    @Button("Replay", "rotate-ccw", for_list=True, when=lambda _: False)
    def replay(self, request: SettingsRequest) -> None:
        tell_replayed(request, replay_routes(request.user, request.workspace))

    def preview(self, request: SettingsRequest) -> HttpResponse:
        previews = Drawing(Editor(request)).preview_context()
        return self.show(request, "routing/routes/previews.html", **previews)
