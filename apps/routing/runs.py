"""An automation's runs, and its allowance of them."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, Q

from apps.base.links import inbox_url
from apps.delivery.models import TONES, Line, Outcome
from apps.delivery.senders.webhook import payload_of
from apps.events.models import Event
from apps.events.params import params_of
from apps.routing.models import Automation, Run


@dataclass(frozen=True, slots=True)
class PastRun:
    id: int
    started_at: datetime
    size: int
    # Empty once its lines are pruned.
    outcome: str = ""
    why: str = ""
    # The line whose history holds the run's attempts.
    line_id: int | None = None

    @property
    def tone(self) -> str:
        return TONES.get(self.outcome, "plain")


def recent_runs(automation: Automation, limit: int = 20) -> list[PastRun]:
    """Newest first."""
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
    """For a query of automations: how many of each one's runs count against its rolling hour."""
    return Count("runs", filter=Q(runs__counted=True, runs__started_at__gt=now - timedelta(hours=1)))


def runs_this_hour(automation: Automation, now: datetime) -> int:
    return int(Automation.objects.filter(pk=automation.pk).aggregate(used=allowance_used(now))["used"])


def renew_allowance(automation: Automation) -> None:
    automation.runs.filter(counted=True).update(counted=False)


def item_of(event: Event) -> dict[str, Any]:
    """An item of a run looks like a webhook's body."""
    return payload_of(event, inbox_url(event.uid))
