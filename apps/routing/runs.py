"""An automation's runs: their history, their hourly limit, and the notices when one cannot start.

An automation that would exceed its runs per hour *trips*: notifyhub turns it off until its owner turns it on
again. Runs are started in `apps/dispatch/due/runs.py`.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, Q
from django.urls import reverse

from apps.base.links import absolute, inbox_url
from apps.delivery.models import TONES, Line, Outcome
from apps.delivery.senders.webhook import payload_of
from apps.events.models import Event
from apps.events.params import params_of
from apps.events.reasons import Reason
from apps.routing.models import Automation, Run
from apps.workspaces import access, audit
from apps.workspaces.access import System
from apps.workspaces.models import Workspace
from apps.workspaces.notices import announce
from apps.workspaces.settings_version import settings_changed


@dataclass(frozen=True, slots=True)
class PastRun:
    id: int
    started_at: datetime
    size: int
    # The outcome of its lead line. It is empty once that line has been pruned.
    outcome: str = ""
    why: str = ""
    # The line whose history holds the run's attempts.
    line_id: int | None = None

    @property
    def tone(self) -> str:
        return TONES.get(self.outcome, "plain")


def recent_runs(automation: Automation, limit: int = 20) -> list[PastRun]:
    """Return the automation's latest runs, newest first."""
    runs = list(automation.runs.order_by("-started_at", "-pk")[:limit])
    leads = Line.objects.in_bulk([run.lead_id for run in runs])
    return [_past(run, leads.get(run.lead_id)) for run in runs]


def _past(run: Run, lead: Line | None) -> PastRun:
    if lead is None:
        return PastRun(run.pk, run.started_at, run.size)
    if params_of(lead).get("run") != run.pk:
        return PastRun(run.pk, run.started_at, run.size, Outcome.FAILED, "It was replayed.", lead.pk)
    return PastRun(run.pk, run.started_at, run.size, lead.outcome, lead.why, lead.pk)


def allowance_used(now: datetime) -> Count:
    """An annotation for automations: how many runs of the last 60 minutes count against the limit."""
    return Count("runs", filter=Q(runs__counted=True, runs__started_at__gt=now - timedelta(hours=1)))


def runs_this_hour(automation: Automation, now: datetime) -> int:
    return int(Automation.objects.filter(pk=automation.pk).aggregate(used=allowance_used(now))["used"])


def renew_allowance(automation: Automation) -> None:
    automation.runs.filter(counted=True).update(counted=False)


def item_of(event: Event) -> dict[str, Any]:
    """An item of a run looks like a webhook's body."""
    return payload_of(event, inbox_url(event.uid))


def trip(automation: Automation, now: datetime) -> None:
    """Turn the automation off for exceeding its runs per hour, and tell its owner."""
    workspace = Workspace.objects.get(pk=automation.workspace_id)
    access.lock(workspace)
    Automation.objects.filter(pk=automation.pk).update(enabled=False, tripped_at=now)
    changes = audit.difference({"enabled": True}, {"enabled": False})
    audit.record(System.NOTIFYHUB, workspace, "automation.update", automation.name, changes)
    settings_changed(workspace)
    body = (
        f"It has used its runs per hour ({automation.max_runs_per_hour}). "
        "Turn it on again to replay the items that were waiting, and those that come meanwhile."
    )
    _tell_owner(automation, "agent.run_ceiling_reached", "An automation was turned off", body)


def announce_failed_run(automation: Automation, run_id: int, outcome: Outcome) -> None:
    body = f"Run {run_id} ended {outcome}. The delivery log says why, and it can be replayed."
    _tell_owner(automation, "agent.run_failed", "A run did not start", body)


def announce_missing_runner(automation: Automation, reason: Reason) -> None:
    """Tell the owner that items were skipped. A suppressed channel is deliberate, so it gets no notice."""
    if reason not in (Reason.TOOL_GONE, Reason.CHANNEL_GONE, Reason.CHANNEL_OFF):
        return
    body = f"Its items were skipped. {reason.label} Check the automation's runner."
    _tell_owner(automation, "agent.run_failed", "A run did not start", body)


def _tell_owner(automation: Automation, name: str, title: str, body: str) -> None:
    stored = Automation.objects.filter(pk=automation.pk).select_related("owner", "workspace").first()
    if stored is None:
        return
    announce(
        automation.workspace_id,
        name,
        to=stored.owner.username,
        link=absolute(reverse("admin:automations-object", args=[stored.workspace.slug, automation.pk])),
        subject=f"automation/{automation.pk}",
        title=f"{title}: {automation.name}"[:200],
        body=body,
        data={"automation": str(automation.pk)},
    )
