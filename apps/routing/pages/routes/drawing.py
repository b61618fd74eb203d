"""What the templates are handed: the draft, what is in its way, and what it makes of recent events."""

from functools import cached_property
from typing import Any

from apps.routing import placeholders, shape
from apps.routing.matching import describe
from apps.routing.models import Route
from apps.routing.pages.routes.draft import Stored
from apps.routing.pages.routes.editor import Editor
from apps.routing.pages.routes.form import RouteForm, preview_of
from apps.routing.pages.routes.recent import catch_of, recent_events
from apps.routing.sources import sources_of
from apps.routing.warnings import Obstacles
from apps.workspaces.models import Person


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
            "most_routes": shape.MOST_ROUTES,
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
            "most_targets": shape.MOST_TARGETS,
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
