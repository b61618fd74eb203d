from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.contrib import admin
from django.http import HttpResponse
from django.urls import reverse
from django.utils import timezone

from apps.base.words import span
from apps.connectors.models import Connector
from apps.delivery import ledger
from apps.delivery.models import TONES, WAITING, Channel, Line, Outcome
from apps.delivery.models.channel import EMAIL_IS_OFF
from apps.delivery.models.line import end_of_lane
from apps.delivery.pages.chart import DayChart, Series
from apps.delivery.pages.deliveries import log_url
from apps.monitoring.concerns import concerns_of
from apps.monitoring.findings import findings_of
from apps.monitoring.models import Worker
from apps.monitoring.state import Cause, Queue, current_state
from apps.monitoring.worker_heartbeat import VERSION
from apps.routing.models import Automation
from apps.workspaces import workspaces
from apps.workspaces.access import is_operator
from apps.workspaces.models import ADMIN_ROLES, Person, Workspace
from apps.workspaces.page_kit.settings_page import Section, SettingsPage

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
DAYS = 14
# Each series of the chart, with the outcomes that it adds up.
GROUPS = {
    Series("Waiting" if outcomes == WAITING else outcomes[0].label, TONES[outcomes[0]]): outcomes
    for outcomes in [(Outcome.DELIVERED,), (Outcome.SKIPPED,), WAITING, (Outcome.REFUSED,), (Outcome.FAILED,)]
}


@admin.register(Line)
class OverviewPage(SettingsPage):
    path, title, icon = "overview", "Overview", "chart-column"
    position = 10
    intro = f"What needs you now, and how deliveries went in the last {DAYS} days."
    object_template = None

    def changelist_view(self, request: Any, extra_context: Any = None) -> HttpResponse:
        workspace = request.workspace
        concerns = concerns_of(Workspace.objects.filter(pk=workspace.pk), timezone.now())
        chart = _chart(workspace, presets=is_operator(request.user))
        figures = [
            (series.label, total, log_url(workspace, outcome=_outcome_filter(series)))
            for series, total in chart.totals()
        ]
        return self.show(
            request,
            "monitoring/overview.html",
            intro=self.intro,
            troubles=[one for one in concerns if one.needs_an_admin],
            notes=[one for one in concerns if not one.needs_an_admin],
            figures=figures,
            chart=chart if any(total for _, total in chart.totals()) else None,
        )


def _outcome_filter(series: Series) -> str:
    return "waiting" if GROUPS[series] == WAITING else GROUPS[series][0]


def _chart(workspace: Workspace, *, presets: bool) -> DayChart:
    today, days = timezone.localdate(), {}
    for ago in reversed(range(DAYS)):
        day = today - timedelta(days=ago)
        counts = ledger.outcomes_on(workspace, day, presets=presets)
        days[day] = [sum(counts[outcome] for outcome in outcomes) for outcomes in GROUPS.values()]
    return DayChart("Deliveries by day", list(GROUPS), days)


@admin.register(Worker)
class StatusPage(SettingsPage):
    path, title, icon = "status", "Status", "heart-pulse"
    section, position, workspace_field = Section.INSTALLATION, 190, None
    intro = "Whether notifyhub itself is well, over all workspaces."
    object_template = None

    def changelist_view(self, request: Any, extra_context: Any = None) -> HttpResponse:
        state = current_state()
        own = _workspaces_run_by(request.user)
        lanes = longest_lanes(state.backlog.queues, own)
        concerns = [
            one if one.workspace.pk in own else one.for_a_stranger()
            for one in concerns_of(workspaces.existing(), timezone.now())
            # The finding about email says this once for all workspaces.
            if one.text != EMAIL_IS_OFF
        ]
        troubles = [one for one in concerns if one.needs_an_admin]
        return self.show(
            request,
            "monitoring/status.html",
            intro=self.intro,
            state=state,
            findings=findings_of(state, troubles),
            troubles=troubles,
            notes=[one for one in concerns if not one.needs_an_admin],
            workers=state.running + state.silent,
            lanes=lanes,
            more_lanes=len(state.backlog.queues) - len(lanes),
            version=VERSION,
        )


def _workspaces_run_by(reader: Person) -> set[int]:
    return set(
        reader.memberships.filter(active=True, role__in=ADMIN_ROLES).values_list("workspace", flat=True)
    )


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
