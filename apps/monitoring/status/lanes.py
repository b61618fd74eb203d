"""The lanes that hold the backlog. Being an operator opens no workspace, so only its admins see a name."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.urls import reverse

from apps.base.words import span
from apps.connectors.models import Connector
from apps.delivery.models import Channel
from apps.delivery.models.line import end_of_lane
from apps.monitoring.backlog import Cause, Queue
from apps.routing.models import Automation

MOST_SHOWN = 10

# By the kind of lane: its model, and its page under Settings.
_ENDS: dict[str, tuple[Any, str]] = {
    "channel": (Channel, "admin:channels-object"),
    "connector": (Connector, "admin:connectors-object"),
    "automation": (Automation, "admin:automations-object"),
}
_WHY = {
    None: "Its lines are being tried, or wait for a retry.",
    Cause.WORKER: "It waits for a worker.",
    Cause.RECEIVER: "Its receiver is failing. An admin should mend it, or turn it off.",
    Cause.PAUSE: "Its receiver asked for a pause.",
    Cause.RATE: "It goes as fast as its rate allows.",
}


@dataclass(frozen=True, slots=True)
class LaneRow:
    queue: Queue
    name: str
    workspace: str = ""
    url: str = ""

    @property
    def why(self) -> str:
        return _WHY[self.queue.cause]

    @property
    def delay(self) -> str:
        return span(self.queue.delay) if self.queue.delay else ""


def longest_lanes(queues: Sequence[Queue], own_workspaces: Collection[int]) -> list[LaneRow]:
    """The most delayed, and then the fullest. The reader is an admin of `own_workspaces`."""
    worst = sorted(queues, key=lambda queue: (queue.delay, queue.lines), reverse=True)[:MOST_SHOWN]
    ids = [end_of_lane(queue.lane) for queue in worst]
    ends = {
        kind: model.objects.select_related("workspace")
        .only(*_needed(kind))
        .in_bulk([pk for its, pk in ids if its == kind])
        for kind, (model, _) in _ENDS.items()
    }
    return [_row(queue, ends, own_workspaces) for queue in worst]


def _needed(kind: str) -> list[str]:
    """No secret is loaded, so one that cannot be decrypted does not cost the page."""
    return ["name", "workspace", *(["kind"] if kind == "channel" else [])]


def _row(queue: Queue, ends: Mapping[str, Mapping[int, Any]], own_workspaces: Collection[int]) -> LaneRow:
    kind, pk = end_of_lane(queue.lane)
    if kind not in _ENDS:
        return LaneRow(queue, "Someone's device")
    end, (_, page) = ends[kind].get(pk), _ENDS[kind]
    if end is None:
        return LaneRow(queue, f"A deleted {kind}")
    if end.workspace_id in own_workspaces:
        url = reverse(page, args=[end.workspace.slug, pk])
        return LaneRow(queue, end.name, end.workspace.name, url)
    label = f"{end.traits.label} channel" if kind == "channel" else kind.capitalize()
    return LaneRow(queue, label, end.workspace.name)
