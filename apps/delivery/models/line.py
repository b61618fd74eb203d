"""A line of the ledger. Its states, and every change between them, are in `apps/delivery/transitions.py`."""

from enum import Enum
from typing import cast

from django.db import models
from django.db.models import Q

from apps.delivery.models.channel import Channel
from apps.events.models import Event
from apps.events.params import LineParams, params_of
from apps.events.planning import Policy, Stage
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


class Word(models.TextChoices):
    """What a line says of a trouble."""

    START = "start"
    # Who has its alert.
    NEWS = "news"
    END = "end"


class Hold(Enum):
    """What a held line waits for. The value is what the line stores as its reason."""

    # It has not passed the release step: it is new, or its rule's window has yet to open.
    RELEASE = ""
    # These two have passed it, and wait for their person's summary.
    QUIET_HOURS = Reason.QUIET_HOURS.value
    HOURLY_CAP = Reason.HOURLY_CAP.value


_HOLDS = {hold.value: hold for hold in Hold}


def held_for(*holds: Hold) -> Q:
    """The condition that finds the lines in one of these holds."""
    return Q(outcome=Outcome.HELD, reason__in=[hold.value for hold in holds])


WAITING = (Outcome.HELD, Outcome.BATCHING, Outcome.SENDING)
UNDELIVERED = (Outcome.FAILED, Outcome.REFUSED)
TONES: dict[str, str] = {
    Outcome.DELIVERED: "good",
    Outcome.SKIPPED: "plain",
    **dict.fromkeys(WAITING, "note"),
    Outcome.REFUSED: "warn",
    Outcome.FAILED: "bad",
}


# A lane is the queue of lines for one receiver. Its key names what it leads to.

# One event can make thousands of people's own lanes due. The courier tells them from the others by their
# keys, which must sort after "device" and after all others.
DEVICE, CONTACT = PERSONAL_LANES = ("device:", "phone:")
IN_A_PERSONAL_LANE = Q(lane__startswith=DEVICE) | Q(lane__startswith=CONTACT)


def channel_lane(channel_id: int) -> str:
    return f"channel:{channel_id}"


def device_lane(device_id: int) -> str:
    return f"{DEVICE}{device_id}"


def contact_lane(contact_id: int) -> str:
    return f"{CONTACT}{contact_id}"


def connector_lane(connector_id: int) -> str:
    return f"connector:{connector_id}"


def automation_lane(automation_id: int | str) -> str:
    return f"automation:{automation_id}"


def end_of_lane(lane: str) -> tuple[str, int]:
    """The kind and the id of what a lane leads to."""
    kind, _, number = lane.partition(":")
    return kind, int(number)


# The conditions of two partial indexes. A query has to repeat one to use its index. Every line has a policy,
# so that part only keeps other queries away: the search for a person's held lines would read all their lines.
TO_AN_ACCOUNT = Q(recipient__isnull=False) & ~Q(policy="")
TO_AN_ADDRESS = ~Q(address="")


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
    # An outsider's email address or phone number, or the route that a preset's bridge is to take.
    address = models.CharField(max_length=512, blank=True)
    params: "models.JSONField[LineParams | None, LineParams | None]" = models.JSONField(null=True)
    # Which of its rule's waves sends it, as in `Stage`. The lines of other policies have the defaults.
    step = models.SmallIntegerField(default=0, db_default=0)
    round = models.SmallIntegerField(default=1, db_default=1)
    # An urgent line goes first in its lane, and is retried at least every five minutes.
    urgent = models.BooleanField(default=False)

    outcome = models.CharField(max_length=10, choices=Outcome)
    reason = models.CharField(max_length=32, blank=True)
    lane = models.CharField(max_length=64, blank=True)
    # During an attempt this is the end of the lease, so a line whose worker has died simply falls due again.
    due_at = models.DateTimeField(null=True)
    # A random number that the claiming worker sets. A result is recorded only if it comes with this number.
    token = models.BigIntegerField(null=True)
    # The lead line of the bundle that this line goes in. The lead line itself has none.
    lead_id = models.BigIntegerField(null=True, db_column="carrier_id")
    # If it tells of a trouble: a hash of that trouble and of the place that it goes to, and what it says.
    thread = models.BigIntegerField(null=True)
    word = models.CharField(max_length=5, choices=Word, blank=True, db_default="", default="")
    # The line that this one must not overtake. Until that one has ended, this one has no due time.
    after_id = models.BigIntegerField(null=True)
    claimed_at = models.DateTimeField(null=True)
    attempts = models.PositiveIntegerField(default=0)
    # After a replay `attempts` counts on, but the waits between retries start over from here.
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
                fields=["workspace", "recipient", "id"],
                condition=TO_AN_ACCOUNT,
                name="line_by_recipient",
            ),
            models.Index(
                fields=["workspace", "address", "id"], condition=TO_AN_ADDRESS, name="line_by_address"
            ),
            models.Index(
                fields=["lane", "urgent", "due_at", "id"], condition=Q(outcome="sending"), name="line_due"
            ),
            models.Index(fields=["due_at", "id"], condition=Q(outcome="held"), name="line_held"),
            models.Index(fields=["after_id"], condition=Q(after_id__isnull=False), name="line_by_after"),
            models.Index(
                fields=["thread", "outcome", "word", "id"],
                condition=Q(thread__isnull=False),
                name="line_by_thread",
            ),
            models.Index(fields=["lane", "due_at"], condition=Q(outcome="batching"), name="line_batching"),
            models.Index(fields=["lead_id"], condition=Q(lead_id__isnull=False), name="line_by_carrier"),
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
    def stage(self) -> Stage:
        return Stage(self.step, self.round)

    @property
    def is_escalation(self) -> bool:
        return self.step > 0

    @property
    def hold(self) -> Hold | None:
        """What the line waits for, if it is held."""
        return _HOLDS.get(self.reason) if self.outcome == Outcome.HELD else None

    @property
    def waits_for_another(self) -> bool:
        """Whether it is blocked in its lane, as `apps.delivery.ordering` describes."""
        return bool(self.after_id) or "after_position" in (self.params or ())

    @property
    def follows(self) -> bool:
        """Whether it takes a resolve or news to a place that was told of the firing."""
        return "follows" in (self.params or ())

    def add_params(self, more: LineParams) -> None:
        """It makes a new dictionary, because the lines of one intent or one push may share theirs."""
        self.params = {**params_of(self), **more}

    def drop_params(self, *keys: str) -> None:
        self.params = cast(
            LineParams, {key: value for key, value in params_of(self).items() if key not in keys}
        )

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
        if self.hold is Hold.HOURLY_CAP:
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
