"""The tables of rules, of the escalations that they have pending, and of who has unsubscribed."""

from django.db import models
from django.db.models import Q

from apps.events.models import Event
from apps.workspaces.models import Member, Workspace


class Rule(models.Model):
    """Teams, people and channels are stored by id, so that renaming one does not break the rule."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="rules")
    name = models.CharField(max_length=200)
    # The name of a catalog entry.
    event = models.CharField(max_length=200)
    enabled = models.BooleanField(default=True)
    # [{"field", "values"}]
    conditions = models.JSONField(default=list)
    # {"roles", "teams", "people", "from_event", "outsiders"}
    recipients = models.JSONField(default=dict)
    channels = models.JSONField(default=list)
    cooldown_seconds = models.PositiveIntegerField(default=0)
    # {"days", "start", "end", "time_zone", "outside"}
    window = models.JSONField(null=True)
    # {"timeout_seconds", "recipients", "channels"}
    escalation = models.JSONField(null=True)

    def __str__(self) -> str:
        return self.name


class Escalation(models.Model):
    """An escalation that is still to come for one event.

    The transaction that sends it or calls it off deletes the row, so it happens at most once.
    """

    workspace = models.ForeignKey(
        Workspace, models.CASCADE, db_constraint=False, db_index=False, related_name="+"
    )
    event = models.ForeignKey(Event, models.CASCADE, related_name="escalations")
    rule = models.ForeignKey(Rule, models.DO_NOTHING, db_constraint=False, related_name="escalations")
    rule_name = models.CharField(max_length=200)
    # The ids of the people whom the first step told. Only their acknowledgement calls it off.
    recipient_ids = models.JSONField(default=list, db_column="first_wave")
    # Whether the timeout has started. It is false while the first step waits for the rule's window, and
    # `due_at` is then the time at which the window opens.
    running = models.BooleanField()
    due_at = models.DateTimeField(db_index=True)
    # Whether its rule was turned off, was deleted or lost its escalation after the timeout had started.
    called_off = models.BooleanField(default=False)
    # Who acknowledged by the link in a message. People who turned in-app off have no item to record that.
    acknowledged_by_id = models.BigIntegerField(null=True)


class Unsubscribed(models.Model):
    """A member or an outsider who wants no more email from one rule. Its escalations still reach them."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="unsubscribed")
    member = models.ForeignKey(Member, models.CASCADE, null=True, related_name="+")
    address = models.CharField(max_length=254, blank=True)
    # It is null for an outsider who wants no email at all from the workspace. The foreign key has no database
    # constraint, so that unsubscribing takes no lock on the rule. The row outlives its rule, because emails
    # of a deleted rule may still be waiting.
    rule = models.ForeignKey(Rule, models.DO_NOTHING, null=True, db_constraint=False, related_name="+")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["member", "rule"], name="member_unsubscribed_once"),
            models.UniqueConstraint(
                fields=["workspace", "address", "rule"],
                condition=Q(member=None),
                name="outsider_unsubscribed_once",
            ),
        ]
