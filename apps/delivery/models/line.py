from datetime import datetime

from django.db import models
from django.db.models import Q

from apps.delivery.models.channel import Channel
from apps.events.models import Event
from apps.events.planning import Policy
from apps.events.reasons import Reason
from apps.workspaces.models import Person, Workspace


class Outcome(models.TextChoices):
    HELD = "held"
    BATCHING = "batching"
    SENDING = "sending"
    DELIVERED = "delivered"
    REFUSED = "refused"
    SKIPPED = "skipped"
    FAILED = "failed"


WAITING = (Outcome.HELD, Outcome.BATCHING, Outcome.SENDING)
UNDELIVERED = (Outcome.FAILED, Outcome.REFUSED)


def channel_lane(channel_id: int) -> str:
    return f"channel:{channel_id}"


def channel_of_lane(lane: str) -> int:
    return int(lane.removeprefix("channel:"))


class Line(models.Model):
    """One send in the ledger: an event, a target, and how it went. It outlives its channel and its policy."""

    workspace = models.ForeignKey(
        Workspace, models.CASCADE, db_constraint=False, db_index=False, related_name="+"
    )
    event = models.ForeignKey(Event, models.CASCADE, related_name="lines")
    policy = models.CharField(max_length=10, choices=Policy)
    name = models.TextField()
    channel = models.ForeignKey(
        Channel, models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+"
    )
    channel_name = models.CharField(max_length=512)
    recipient = models.ForeignKey(
        Person, models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+"
    )
    escalation = models.BooleanField(default=False)

    outcome = models.CharField(max_length=10, choices=Outcome)
    reason = models.CharField(max_length=32, blank=True)
    lane = models.CharField(max_length=64, blank=True)
    # During an attempt this is the end of the lease, so the line of a worker that died simply falls due.
    due_at = models.DateTimeField(null=True)
    # Held by the worker that is trying the line. Only its holder may record a result.
    token = models.BigIntegerField(null=True)
    claimed_at = models.DateTimeField(null=True)
    attempts = models.PositiveIntegerField(default=0)
    # A replay starts the waits over, while the count goes on.
    attempts_before_replay = models.PositiveIntegerField(default=0)
    history = models.JSONField(default=list)
    created_at = models.DateTimeField()
    settled_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["workspace", "id"], name="line_by_workspace"),
            models.Index(fields=["lane", "due_at", "id"], condition=Q(outcome="sending"), name="line_due"),
            models.Index(
                fields=["workspace", "id"],
                condition=Q(outcome="failed") | Q(outcome="refused"),
                name="line_undelivered",
            ),
        ]

    def settle(self, outcome: Outcome, now: datetime, reason: Reason | None = None) -> None:
        """Give the line its final outcome, without saving it."""
        self.outcome, self.reason = outcome, reason or ""
        self.due_at, self.settled_at = None, now
