"""The tables of schedules, of what they were before each change, and of overrides."""

from django.db import models
from django.db.models import F, Q

from apps.workspaces.models import Person, Workspace


class Schedule(models.Model):
    """People are stored by id. One who has left keeps their place, so that nobody else's shift moves."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="schedules")
    name = models.CharField(max_length=100)
    time_zone = models.CharField(max_length=64)
    # [{"people", "first_handover", "shift_hours", "window"}]
    rotations = models.JSONField(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="schedule_name")]

    def __str__(self) -> str:
        return self.name


class PastVersion(models.Model):
    """A schedule as it was until it was edited, or until one of its people left or came back.

    These rows are why no change affects who was on call in the past.
    """

    schedule = models.ForeignKey(Schedule, models.CASCADE, related_name="past_versions")
    until = models.DateTimeField()
    time_zone = models.CharField(max_length=64)
    rotations = models.JSONField()
    # The ids of the schedule's people who were active members.
    present = models.JSONField()


class Override(models.Model):
    """One person on call for a span, whatever the rotations say. The newest override wins."""

    schedule = models.ForeignKey(Schedule, models.CASCADE, related_name="overrides")
    person = models.ForeignKey(Person, models.CASCADE, related_name="+")
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField()
    author = models.ForeignKey(Person, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.CheckConstraint(condition=Q(ends_at__gt=F("starts_at")), name="override_ends_after_start")
        ]
