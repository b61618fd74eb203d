"""What all workers must know about a lane, and about a channel that is failing."""

from datetime import timedelta

from django.db import models

from apps.workspaces.models import Workspace

# A lane counts as failing once nothing has got through for this long.
FAILING_AFTER = timedelta(minutes=5)


class Lane(models.Model):
    """A lane's pause, rate and failures. A lane that never had any of these has no row."""

    key = models.CharField(max_length=64, primary_key=True)
    # The receiver asked to be left alone until then.
    paused_until = models.DateTimeField(null=True)
    # The lane's rate allows the next send then.
    next_send_at = models.DateTimeField(null=True, db_column="next_turn_at")

    # The first failure since the latest delivery.
    failing_since = models.DateTimeField(null=True)
    # Until when the lane is known to be failing: its latest failure, or the retry that is planned after it.
    failing_until = models.DateTimeField(null=True)
    recovered_at = models.DateTimeField(null=True)
    # The time to which a recovery last brought the lane's retries forward.
    hastened_to = models.DateTimeField(null=True)
    # When an admin last mended the channel. The answer to an attempt that began before that is out of date.
    revived_at = models.DateTimeField(null=True)

    # The latest clock reading by which the row was written. If it is in the future, the clock was set back.
    written_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(
                fields=["key"], condition=models.Q(failing_since__isnull=False), name="lane_failing"
            ),
            models.Index(fields=["written_at"], name="lane_by_time"),
        ]

    @property
    def has_failed_for_long(self) -> bool:
        since, until = self.failing_since, self.failing_until
        return since is not None and until is not None and until - since >= FAILING_AFTER


class ChannelOutage(models.Model):
    """The admins were told that a channel is failing, and have yet to be told of the end."""

    # No foreign key, because the end must also be told when the channel is deleted.
    channel_id = models.BigIntegerField(primary_key=True)
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    # The notice's subject, which its resolve must repeat even if the channel has been renamed.
    subject = models.CharField(max_length=512)
    since = models.DateTimeField()
