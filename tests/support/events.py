"""Events put straight into the pipeline."""

from apps.catalog.matrix import Switch, set_cells
from apps.dispatch.pipeline import ingest
from apps.events.incoming import Incoming
from apps.events.levels import read_level
from apps.events.models import Event
from apps.workspaces.access import System


def incoming(name, source="api", level=None, **fields):
    return Incoming(name=name, source=source, level=read_level(level), **fields)


def post(workspace, name, **fields):
    return ingest(workspace, [incoming(name, **fields)])[0]


def route(workspace, type_, channel, enabled=True):
    """Set a cell of the matrix. `channel` is a channel or its name."""
    set_cells(System.COMMAND_LINE, workspace, [Switch(type_, str(channel), enabled)])


def reasons(result):
    """The reason of each "no" that is stored with the event, by channel. Those of presets are left out."""
    decisions = Event.objects.get(uid=result.uid).decisions
    return {one["channel"]: one["reason"] for one in decisions if one["reason"] and one["policy"] != "preset"}
