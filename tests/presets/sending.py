"""A preset's lines on their way to real receivers."""

from apps.delivery.channels import create_channel, update_channel
from apps.delivery.models import Line
from apps.presets.services import create_preset
from apps.workspaces.access import System
from apps.workspaces.workspaces import global_workspace
from tests.presets.managing import FAILED, answer, to

CURSORS = "/api/notifications/cursors"


def bridge(name, url, kind="webhook"):
    return create_channel(System.COMMAND_LINE, global_workspace(), name=name, kind=kind, url=url)


def set_bridge(channel, **fields):
    update_channel(System.COMMAND_LINE, channel, **fields)


def preset(*targets, name="failures"):
    """Each target as `bridge:route`."""
    fields = {"name": name, "events": [FAILED], "targets": [to(*one.split(":", 1)) for one in targets]}
    return create_preset(System.COMMAND_LINE, fields)


def preset_lines():
    return list(Line.objects.filter(policy="preset").order_by("pk"))


def routes(receiver):
    return [request.json["route"] for request in receiver.requests]


def cursors(client, **query):
    """Oldest first."""
    return answer(client.get(CURSORS, query))["cursors"][::-1]


def advanced(client, **query):
    return [cursor["advanced"] for cursor in cursors(client, **query)]


def replay(client, **filters):
    return answer(client.post(f"{CURSORS}/replay", filters))["replayed"]
