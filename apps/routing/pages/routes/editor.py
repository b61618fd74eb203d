"""One request's work on the draft: take in what was typed, do what was asked, and say what to draw."""

import re
from functools import cached_property
from typing import Any

from apps.base.errors import Refusal
from apps.events.models import Event
from apps.routing import placeholders, routes, shape
from apps.routing.matching import describe
from apps.routing.models import Route
from apps.routing.pages.routes.draft import Draft, Stored
from apps.routing.pages.routes.form import RouteForm, preview_of
from apps.routing.pages.routes.offers import Offers
from apps.routing.pages.routes.recent import catch_of, recent_events
from apps.routing.sources import sources_of
from apps.routing.warnings import Obstacles
from apps.workspaces.models import Person
from apps.workspaces.web.settings_page import SettingsRequest


class Editor:
    def __init__(self, request: SettingsRequest) -> None:
        self.request, self.workspace = request, request.workspace
        self.offers = Offers(self.workspace)
        self.problem = ""
        self.form: RouteForm | None = None
        if request.method == "POST":
            self.draft = Draft.unpack(request.POST.get("draft", ""), self.workspace)
            self.form = self._form(request.POST)
        else:
            self.draft = Draft.of(self.workspace)

    @cached_property
    def events(self) -> list[Event]:
        return recent_events(self.workspace)

    @cached_property
    def stale(self) -> bool:
        return self.draft.version != routes.version_of(self.workspace)

    @cached_property
    def stored(self) -> dict[str, Route]:
        return {str(route.pk): route for route in self.workspace.routes.select_related("author")}

    @cached_property
    def obstacles(self) -> dict[Person, Obstacles]:
        authors = {route.author for route in self.stored.values()}
        return {author: Obstacles(author, self.workspace) for author in authors}

    def act(self) -> bool:
        """Do what the pressed button says. True once the list is saved."""
        action, _, number = self.request.POST.get("do", "").partition(":")
        position = int(number) if re.fullmatch(r"[0-9]{1,3}", number) else None
        warned, self.draft.warned = self.draft.warned, []
        if not self._take_in(action, position):
            self.problem = "Mend the marked field first."
            return False
        self.draft.change(action, position)
        self.form = self._form()
        try:
            return action == "save" and self._save(warned)
        except Refusal as refusal:
            self._show(refusal)
            return False

    def _take_in(self, action: str, position: int | None) -> bool:
        """A fault stops everything but the removal of what holds it."""
        if self.form is None or self.draft.open is None or (action, position) == ("remove", self.draft.open):
            return True
        if self.form.at_fault_outside(position if action == "remove-target" else None):
            return False
        self.draft.routes[self.draft.open] = self.form.typed()
        return True

    def _save(self, warned: list[str]) -> bool:
        actor, wanted = self.request.user, self.draft.to_save()
        if not self.stale:
            checked = routes.check_routes(self.workspace, wanted)
            found = routes.warnings_for(actor, self.workspace, checked)
            warnings = [f"Route {warning.route + 1}: {warning.detail}" for warning in found]
            if set(warnings) - set(warned):
                self.draft.warned = warnings
                return False
        routes.save_routes(actor, self.workspace, wanted, self.draft.version)
        return True

    def _show(self, refusal: Refusal) -> None:
        self.problem = f"Nothing was saved. {refusal.problem.detail}"
        if found := re.fullmatch(r"routes\.(\d+)\.?(.*)", refusal.problem.attr or ""):
            self.draft.open = int(found[1])
            self.form = RouteForm(self.draft.routes[self.draft.open], self.offers)
            self.form.mark(found[2].split("."), refusal.problem.detail)

    def _form(self, data: Any = None) -> RouteForm | None:
        position = self.draft.open
        return None if position is None else RouteForm(self.draft.routes[position], self.offers, data)

    def context(self) -> dict[str, Any]:
        whole = {
            "draft": self.draft,
            "packed": self.draft.pack(self.workspace),
            "rows": [self._row(route) for route in self.draft.to_save()],
            "warnings": self.draft.warned,
            "problem": self.problem,
            "stale": self.stale,
            "unsaved": self.request.method == "POST",
            "looked_at": len(self.events),
            "most_routes": shape.MOST_ROUTES,
        }
        return whole | (self._open_context(self.form) if self.form else {})

    def _row(self, route: Stored) -> dict[str, Any]:
        return {
            "route": route,
            "name": describe(route["match"]),
            "targets": [self.offers.label(target) for target in route["deliver"]],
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
            "most_targets": shape.MOST_TARGETS,
            "placeholders": ["{{" + name + "}}" for name in placeholders.NAMES],
            "sources": sources_of(self.workspace),
            "names": sorted({event.name for event in self.events}),
        }

    def preview_context(self) -> dict[str, Any]:
        if self.form is None:
            return {}
        route = self.form.typed()
        trial = self._trial(route)
        return trial | {"previews": [preview_of(target, trial["sample"]) for target in route["deliver"]]}

    def _trial(self, route: Stored) -> dict[str, Any]:
        catch = catch_of(route["match"], self.events)
        sample = next(iter(catch.taken or catch.capped or self.events), None)
        return {"catch": catch, "sample": sample, "looked_at": len(self.events)}
