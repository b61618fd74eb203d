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
TONES: dict[str, str] = {
    Outcome.DELIVERED: "good",
    Outcome.SKIPPED: "plain",
    **dict.fromkeys(WAITING, "note"),
    Outcome.REFUSED: "warn",
    Outcome.FAILED: "bad",
}


def channel_lane(channel_id: int) -> str:
    return f"channel:{channel_id}"


def device_lane(device_id: int) -> str:
    return f"device:{device_id}"


def connector_lane(connector_id: int) -> str:
    return f"connector:{connector_id}"


def automation_lane(automation_id: int | str) -> str:
    return f"automation:{automation_id}"


def end_of_lane(lane: str) -> tuple[str, int]:
    """The kind and the id of what a lane leads to."""
    kind, _, number = lane.partition(":")
    return kind, int(number)


class Line(models.Model):
    """One send in the ledger: an event, a target, and how it went. It outlives its channel and its policy."""

    workspace = models.ForeignKey(
        Workspace, models.CASCADE, db_constraint=False, db_index=False, related_name="+"
    )
    event = models.ForeignKey(Event, models.CASCADE, related_name="lines")
    policy = models.CharField(max_length=10, choices=Policy)
    name = models.TextField()
    # The id of the rule, route or preset.
    policy_id = models.BigIntegerField(null=True)
    channel = models.ForeignKey(
        Channel, models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+"
    )
    channel_name = models.CharField(max_length=512)
    recipient = models.ForeignKey(
        Person, models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+"
    )
    # Where on the channel, if the channel does not know by itself: an outsider's email address.
    address = models.CharField(max_length=512, blank=True)
    # What the send needs beyond the event, such as a route's author and a tool's input.
    params = models.JSONField(null=True)
    escalation = models.BooleanField(default=False)
    # An urgent line goes first in its lane, and is retried at least every five minutes.
    urgent = models.BooleanField(default=False)

    outcome = models.CharField(max_length=10, choices=Outcome)
    reason = models.CharField(max_length=32, blank=True)
    lane = models.CharField(max_length=64, blank=True)
    # During an attempt this is the end of the lease, so the line of a worker that died simply falls due.
    due_at = models.DateTimeField(null=True)
    # Held by the worker that is trying the line. Only its holder may record a result.
    token = models.BigIntegerField(null=True)
    # The line that carries this one, as in a run. Only the carrier is tried, and this one shares its fate.
    carrier_id = models.BigIntegerField(null=True)
    # The line that this one must not overtake. Until that one has ended, this one has no due time.
    after_id = models.BigIntegerField(null=True)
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
            models.Index(fields=["workspace", "outcome", "created_at", "id"], name="line_by_outcome"),
            models.Index(fields=["workspace", "channel_name", "id"], name="line_by_channel"),
            models.Index(
                fields=["lane", "urgent", "due_at", "id"], condition=Q(outcome="sending"), name="line_due"
            ),
            models.Index(fields=["due_at", "id"], condition=Q(outcome="held"), name="line_held"),
            models.Index(fields=["after_id"], condition=Q(after_id__isnull=False), name="line_by_after"),
            models.Index(fields=["lane", "due_at"], condition=Q(outcome="batching"), name="line_batching"),
            models.Index(
                fields=["carrier_id"], condition=Q(carrier_id__isnull=False), name="line_by_carrier"
            ),
            models.Index(
                fields=["policy", "policy_id", "id"],
                condition=Q(policy_id__isnull=False),
                name="line_by_policy",
            ),
            models.Index(
                fields=["workspace", "id"],
                condition=Q(outcome="failed") | Q(outcome="refused"),
                name="line_undelivered",
            ),
            models.Index(
                fields=["workspace", "id"],
                condition=Q(reason="channel_off")
                | Q(reason="automation_off")
                | Q(reason="route_disabled")
                | Q(reason="author_gone"),
                name="line_switched_off",
            ),
            models.Index(fields=["id"], condition=Q(policy="preset"), name="line_of_preset"),
            models.Index(
                fields=["outcome", "workspace", "created_at"],
                condition=Q(policy="preset"),
                name="line_of_preset_by_outcome",
            ),
        ]

    @property
    def waits_its_turn(self) -> bool:
        """Whether it enters its lane without a due time, which the line before it will give."""
        return bool(self.after_id) or "after_position" in (self.params or ())

    @property
    def follows(self) -> bool:
        """Whether it carries a resolve to a place that was told of the first event."""
        return "follows" in (self.params or ())

    @property
    def behind(self) -> list[int]:
        """The ids of the lines that a resolve must not overtake."""
        return list((self.params or {}).get("behind", ()))

    @property
    def undelivered(self) -> bool:
        return self.outcome in UNDELIVERED

    @property
    def retrying(self) -> bool:
        """Whether an attempt went wrong and another will follow."""
        finished = self.attempts - (self.token is not None)
        return self.outcome == Outcome.SENDING and finished > self.attempts_before_replay

    @property
    def outcome_label(self) -> str:
        return "Retrying" if self.retrying else self.get_outcome_display()

    @property
    def tone(self) -> str:
        return "warn" if self.retrying else TONES[self.outcome]

    @property
    def why(self) -> str:
        """Why the line has not got through: its reason, or else the latest answer."""
        if self.outcome == Outcome.HELD and self.reason == Reason.HOURLY_CAP:
            return f"{Reason.HOURLY_CAP.label} This waits for their next summary."
        if self.reason:
            return str(Reason(self.reason).label)
        return self.latest_answer if self.undelivered or self.retrying else ""

    @property
    def latest_answer(self) -> str:
        if not self.history:
            return ""
        status, detail = self.history[-1]["status"], self.history[-1]["detail"]
        if not status:
            return str(detail)
        return f"The receiver answered {status}" + (f": {detail}" if detail else ".")

    def enter(self, lane: str, now: datetime) -> None:
        """Put the line in the courier's way, without saving it."""
        self.outcome, self.lane, self.due_at = Outcome.SENDING, lane, None if self.waits_its_turn else now

    def settle(self, outcome: Outcome, now: datetime, reason: Reason | None = None) -> None:
        """Give the line its final outcome, without saving it."""
        self.outcome, self.reason = outcome, reason or ""
        self.due_at, self.settled_at = None, now
