"""The tables of routes, of sources' ceilings, and of automations with their runs."""

from django.db import models

from apps.delivery.models import Channel
from apps.events.levels import Level
from apps.workspaces.models import Person, Workspace


class Route(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="routes")
    position = models.PositiveSmallIntegerField()
    # Whoever last saved the list. The route acts with this person's rights.
    author = models.ForeignKey(Person, models.PROTECT, related_name="+")
    # {"source", "name", "level"}, each optional
    match = models.JSONField(default=dict)
    # [{"kind": "tool", "tool", "input"} or {"kind": "agent", "automation"}]
    deliver = models.JSONField(default=list)
    # Why notifyhub turned it off; empty while it is on.
    disabled = models.TextField(blank=True)


class Source(models.Model):
    """A source whose ceiling an admin has set. It outlives the connector or key of that name."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="sources")
    name = models.CharField(max_length=512)
    ceiling = models.SmallIntegerField(choices=Level, default=Level.INFO)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="source_name")]

    def __str__(self) -> str:
        return self.name


class Schedule(models.TextChoices):
    EVENTS = "events", "When routed events arrive"
    MANUAL = "manual", "Manual: it takes no events"


class Automation(models.Model):
    """Something that starts an agent with a batch of items, using its owner's rights."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="automations")
    name = models.CharField(max_length=200)
    owner = models.ForeignKey(Person, models.PROTECT, related_name="+")
    enabled = models.BooleanField(default=True)
    # When it tripped, which means that notifyhub turned it off for exceeding `max_runs_per_hour`.
    tripped_at = models.DateTimeField(null=True)
    schedule = models.CharField(max_length=10, choices=Schedule, default=Schedule.EVENTS)
    match = models.JSONField(default=dict)
    # The runner is what a run calls: either a webhook channel, or a tool with its input.
    channel = models.ForeignKey(Channel, models.SET_NULL, null=True, related_name="+")
    tool = models.CharField(max_length=300, blank=True)
    input = models.JSONField(default=dict)
    batch_seconds = models.PositiveIntegerField(default=30)
    max_runs_per_hour = models.PositiveIntegerField(default=12)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="automation_name")]

    def __str__(self) -> str:
        return self.name


class Run(models.Model):
    """One start of an automation's runner. Its lines hold its id in their `params`."""

    automation = models.ForeignKey(Automation, models.CASCADE, related_name="runs")
    started_at = models.DateTimeField()
    size = models.PositiveIntegerField()
    # The lead line of the run's bundle.
    lead_id = models.BigIntegerField(default=0, db_column="carrier_id")
    # Whether it counts against `max_runs_per_hour`. Turning a tripped automation back on clears this.
    counted = models.BooleanField(default=True)

    class Meta:
        indexes = [models.Index(fields=["automation", "started_at"], name="run_by_start")]
