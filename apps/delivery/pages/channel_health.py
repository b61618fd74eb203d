"""A channel's recent health as its page shows it. To stay fast, it reads only the ledger's newest lines."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, Max, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from apps.delivery.health import failing_channels
from apps.delivery.ledger import ENDED_UNDELIVERED, preset_lines
from apps.delivery.models import UNDELIVERED, WAITING, Channel, Lane, Line, Outcome, channel_lane
from apps.events.planning import Policy
from apps.workspaces.models import Workspace

RECENT = timedelta(days=7)
NEWEST_LINES = 5000


@dataclass(slots=True)
class Health:
    channel: Channel
    counts: Counter[str] = field(default_factory=Counter)
    last_delivered: datetime | None = None
    last_failed: datetime | None = None
    # The id of the newest line that has had an attempt and is not delivered.
    troubled_line: int = 0
    retrying: bool = False
    paused_until: datetime | None = None
    # Nothing has got through for five minutes, which the overview and the admins' notice call failing.
    in_an_outage: bool = False

    @property
    def failing(self) -> bool:
        if self.last_failed is None:
            return False
        return self.last_delivered is None or self.last_failed > self.last_delivered

    @property
    def state(self) -> tuple[str, str]:
        """The text and the colour of the channel's badge."""
        if self.channel.tripped_at:
            return "Off: its receiver is gone", "bad"
        if self.channel.off_because:
            return "Off", "plain"
        if self.channel.notification_suppress:
            return "Suppressed", "warn"
        if self.paused_until:
            return "Paused", "warn"
        if self.failing or self.in_an_outage:
            return "Failing", "bad"
        if self.retrying:
            return "Retrying", "warn"
        return ("Working", "good") if self.last_delivered else ("On", "note")

    @property
    def summary(self) -> str:
        words = ("delivered", "failed", "refused", "waiting")
        return ", ".join(f"{self.counts[word]:,} {word}" for word in words if self.counts[word])

    def last_trouble(self) -> dict[str, Any] | None:
        """The last attempt that went wrong. On a personal channel its answer could quote a private event."""
        if self.channel.personal:
            return None
        history = Line.objects.filter(pk=self.troubled_line).values_list("history", flat=True).first()
        return history[-1] if history else None


def health_of(workspace: Workspace, channels: list[Channel]) -> dict[int, Health]:
    """By channel id, in a fixed number of queries. A bridge also carries presets' lines of any workspace."""
    health = {channel.pk: Health(channel) for channel in channels}
    ledgers = [Line.objects.filter(workspace=workspace)]
    if workspace.is_global:
        ledgers = [ledgers[0].exclude(policy=Policy.PRESET), preset_lines()]
    for lines in ledgers:
        _add_newest(lines, health)
    for lines in ledgers:
        _find_recoveries(lines, {pk: one for pk, one in health.items() if one.failing})
    lanes = {channel_lane(pk): one for pk, one in health.items()}
    for lane in Lane.objects.filter(key__in=lanes, paused_until__gt=timezone.now()):
        lanes[lane.key].paused_until = lane.paused_until
    for outage in failing_channels(timezone.now(), workspace):
        if outage.channel.pk in health:
            health[outage.channel.pk].in_an_outage = True
    return health


def _add_newest(lines: QuerySet[Line], health: dict[int, Health]) -> None:
    # The newest failures are read separately, by their own index. Otherwise a busy channel's deliveries would
    # push a quiet channel's failures out of the newest lines.
    undelivered = lines.filter(ENDED_UNDELIVERED)
    for tally in (
        *_tallies(_newest(lines).exclude(outcome__in=UNDELIVERED)),
        *_tallies(_newest(undelivered)),
    ):
        if tally["channel"] in health:
            _add(health[tally["channel"]], tally)


def _find_recoveries(lines: QuerySet[Line], failing: dict[int, Health]) -> None:
    """Look up the last delivery of each channel that seems to fail: it may not be among the newest lines."""
    delivered = lines.filter(channel_name=OuterRef("name"), channel=OuterRef("pk"), outcome=Outcome.DELIVERED)
    last = Subquery(delivered.order_by("-pk").values("settled_at")[:1])
    for pk, at in Channel.objects.filter(pk__in=failing).values_list("pk", last):
        failing[pk].last_delivered = max(filter(None, (at, failing[pk].last_delivered)), default=None)


def _newest(lines: QuerySet[Line]) -> QuerySet[Line]:
    recent = Q(settled_at=None) | Q(settled_at__gte=timezone.now() - RECENT)
    return Line.objects.filter(recent, pk__in=lines.order_by("-pk").values("pk")[:NEWEST_LINES])


def _tallies(lines: QuerySet[Line]) -> Any:
    tried = Max("pk", filter=Q(attempts__gt=0, token=None))
    return lines.values("channel", "outcome").annotate(count=Count("pk"), last=Max("settled_at"), tried=tried)


def _add(health: Health, tally: dict[str, Any]) -> None:
    outcome = tally["outcome"]
    health.counts["waiting" if outcome in WAITING else outcome] += tally["count"]
    if outcome == Outcome.DELIVERED:
        health.last_delivered = max(tally["last"], health.last_delivered or tally["last"])
    elif outcome in UNDELIVERED:
        health.last_failed = max(tally["last"], health.last_failed or tally["last"])
    if tally["tried"] and outcome in (Outcome.SENDING, *UNDELIVERED):
        health.troubled_line = max(health.troubled_line, tally["tried"])
        health.retrying |= outcome == Outcome.SENDING
