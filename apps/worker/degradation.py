"""The periodic job that announces, in the Global workspace, that Redis is down or deliveries are late."""

from datetime import datetime, timedelta

from apps.delivery.ledger import oldest_due_at
from apps.worker.wakeups import broker_answers
from apps.workspaces.models import GLOBAL, Workspace
from apps.workspaces.notices import announce

TOO_LATE = timedelta(minutes=5)


def announce_degradation(now: datetime) -> None:
    if not broker_answers():
        _announce(
            subject="broker",
            title="Redis does not answer",
            body="Nothing is lost, but sends may start a second later. Check Redis and REDIS_URL.",
        )
    oldest = oldest_due_at(now)
    if oldest and now - oldest > TOO_LATE:
        _announce(
            subject="backlog",
            title="Deliveries are late",
            body=f"The oldest has been due for {(now - oldest) // timedelta(minutes=1)} minutes. "
            "The status page says whether it waits for a worker or for its receiver.",
        )


def _announce(**fields: str) -> None:
    announce(Workspace.objects.get(slug=GLOBAL).pk, "system.service_degraded", **fields)
