"""The tables of schedules, of what they were before each change, of overrides, and of their watches."""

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

    @property
    def person_ids(self) -> set[int]:
        """Everyone in its rotations, present or not."""
        return {pk for rotation in self.rotations for pk in rotation["people"]}


class PastVersion(models.Model):
    """A schedule as it was until it was edited, or until one of its people left or came back.

    These rows are why no change affects who was on call in the past.
    """

    schedule = models.ForeignKey(Schedule, models.CASCADE, related_name="past_versions")
    until = models.DateTimeField(db_index=True)
    time_zone = models.CharField(max_length=64)
    rotations = models.JSONField()
    # The ids of the schedule's people who were active members.
    present = models.JSONField()


class Override(models.Model):
    """One person on call for a span, whatever the rotations say. The newest override wins.

    The newest is the one with the highest id, which no clock that is set back can confuse.
    """

    schedule = models.ForeignKey(Schedule, models.CASCADE, related_name="overrides")
    person = models.ForeignKey(Person, models.CASCADE, related_name="+")
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField()
    author = models.ForeignKey(Person, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField()
    # If this is what had passed of an override when it was changed or withdrawn, the id of that one. It
    # counts in place of its own, so that the past keeps its order.
    part_of = models.BigIntegerField(null=True)

    class Meta:
        constraints = [
            models.CheckConstraint(condition=Q(ends_at__gt=F("starts_at")), name="override_ends_after_start")
        ]


class Watch(models.Model):
    """How far the workers have followed a schedule through time. See `watches.py`."""

    schedule = models.OneToOneField(Schedule, models.CASCADE, primary_key=True, related_name="+")
    due_at = models.DateTimeField(db_index=True)
    # The time of the last look, and the id of the person who was on call then.
    looked_at = models.DateTimeField()
    on_call_id = models.BigIntegerField(null=True)
    # The coming shifts whose people have been told, each as a person's id and a start.
    told = models.JSONField(default=list)
    # When the latest shift started, and the ids of the alerts that its person has yet to be given.
    started_at = models.DateTimeField(null=True)
    owed_alerts = models.JSONField(default=list)

    class Meta:
        verbose_name_plural = "watches"
