"""The schedule of the periodic jobs."""

from django.db import models


class Job(models.Model):
    """When a periodic job next runs. A worker leases it by moving that time forward."""

    name = models.CharField(max_length=100, primary_key=True)
    due_at = models.DateTimeField()
    # While a run has begun and not yet succeeded, the time at which it was first due. Monitoring measures
    # lateness from this, because every lease moves `due_at` forward.
    owed_since = models.DateTimeField(null=True)

    class Meta:
        db_table = "dispatch_job"

    def __str__(self) -> str:
        return self.name
