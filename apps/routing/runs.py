"""An automation's runs, and sending again what failed."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from apps.base.errors import Conflict
from apps.base.wake import Work, wake
from apps.delivery.models import TONES, Channel, Line, Outcome
from apps.delivery.models.line import automation_lane
from apps.delivery.replay import require_on
from apps.routing.models import Automation, Run
from apps.workspaces import access, audit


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
    carriers = Line.objects.in_bulk([run.carrier_id for run in runs])
    return [_past(run, carriers.get(run.carrier_id)) for run in runs]


def _past(run: Run, carrier: Line | None) -> PastRun:
    if carrier is None:
        return PastRun(run.pk, run.started_at, run.size)
    if (carrier.params or {}).get("run") != run.pk:
        return PastRun(run.pk, run.started_at, run.size, Outcome.FAILED, "It was replayed.", carrier.pk)
    return PastRun(run.pk, run.started_at, run.size, carrier.outcome, carrier.why, carrier.pk)


def allowance_used(now: datetime) -> Count:
    """For a query of automations: how many of each one's runs count against its rolling hour."""
    return Count("runs", filter=Q(runs__counted=True, runs__started_at__gt=now - timedelta(hours=1)))


def runs_this_hour(automation: Automation, now: datetime) -> int:
    return int(Automation.objects.filter(pk=automation.pk).aggregate(used=allowance_used(now))["used"])


def renew_allowance(automation: Automation) -> None:
    automation.runs.filter(counted=True).update(counted=False)


def failed_lines(automation: Automation) -> QuerySet[Line]:
    its = Q(lane=automation_lane(automation.pk)) | Q(params__automation=automation.pk)
    return Line.objects.filter(its, workspace=automation.workspace_id, outcome=Outcome.FAILED)


@transaction.atomic
def replay_failed(actor: access.Actor, automation: Automation) -> int:
    """Put the failed lines into a new batch that is due at once, and answer how many."""
    access.require_admin(actor, automation.workspace)
    if not Automation.objects.filter(pk=automation.pk, enabled=True).exists():
        raise Conflict("The automation is turned off. Replay once it is on.", code="automation_off")
    if not automation.tool:
        require_on(Channel.objects.filter(pk=automation.channel_id or 0).first())
    replayed = failed_lines(automation).update(
        outcome=Outcome.BATCHING,
        reason="",
        lane=automation_lane(automation.pk),
        carrier_id=None,
        # Only a line of the owner's gets as far as failing.
        params={"author": automation.owner_id, "replayed": True},
        due_at=timezone.now(),
        settled_at=None,
    )
    audit.record(actor, automation.workspace, "automation.replay", automation.name, {"replayed": replayed})
    wake(Work.RUNS)
    return replayed
