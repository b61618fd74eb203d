"""The Matrix settings page, a grid of switches."""

from collections import defaultdict
from typing import Any

from django.contrib import admin, messages
from django.http import HttpResponse
from django.shortcuts import redirect

from apps.base.errors import Refusal
from apps.catalog.matrix import MatrixCell, Switch, matrix, set_cells
from apps.catalog.models import OTHER, Cell
from apps.workspaces.models import Workspace
from apps.workspaces.page_kit.settings_page import SettingsPage, SettingsRequest


@admin.register(Cell)
class MatrixPage(SettingsPage):
    path, title, icon, position = "matrix", "Matrix", "grid-3x3", 20
    intro = "Which types of event go out on which channel. People narrow their own in Preferences."
    workspace_field = "channel__workspace"
    object_template = None

    def changelist_view(self, request: Any, extra_context: Any = None) -> HttpResponse:
        cells = {_key(cell): cell for cell in matrix(request.workspace)}
        if request.method == "POST":
            _save(request, cells)
            return redirect(self.url(request))
        channels = sorted({cell.channel for cell in cells.values()}, key=lambda channel: channel.pk)
        contents = contents_by_type(request.workspace)
        rows = [
            (type_, contents[type_], [cells.get(f"{type_}:{channel.pk}") for channel in channels])
            for type_ in dict.fromkeys(cell.type for cell in cells.values())
        ]
        were_on = " ".join(key for key, cell in cells.items() if cell.enabled and not cell.locked)
        return self.show(
            request, "catalog/matrix.html", intro=self.intro, channels=channels, rows=rows, were_on=were_on
        )


def contents_by_type(workspace: Workspace) -> dict[str, str]:
    """A short description of each type, made of its first entries' labels."""
    labels = defaultdict(list, {OTHER: ["Any event that is not in the catalog"]})
    for type_, label in workspace.catalog.order_by("pk").values_list("type", "label"):
        labels[type_].append(label)
    return {
        type_: ", ".join(held[:2]) + (f" and {len(held) - 2} more" if held[2:] else "")
        for type_, held in labels.items()
    }


def _key(cell: MatrixCell) -> str:
    return f"{cell.type}:{cell.channel.pk}"


def _save(request: SettingsRequest, cells: dict[str, MatrixCell]) -> None:
    """Save only the cells that differ from the grid as it was shown, so two admins do not undo each other."""
    on = set(request.POST.getlist("on"))
    changed = on ^ set(request.POST.get("were_on", "").split())
    switches = [
        Switch(cell.type, cell.channel.name, key in on) for key, cell in cells.items() if key in changed
    ]
    try:
        set_cells(request.user, request.workspace, switches)
    except Refusal as refusal:
        messages.error(request, refusal.problem.detail)
        return
    if len(switches) < len(changed):
        messages.warning(request, "A type or channel that you changed no longer exists. The rest is saved.")
    else:
        messages.success(request, "Saved the matrix.")
