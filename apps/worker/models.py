from django.db import models


class Job(models.Model):
    """When a periodic job next runs. A worker leases it by moving that time forward."""

    name = models.CharField(max_length=100, primary_key=True)
    due_at = models.DateTimeField()
    # When a run fell due that has begun but not succeeded.
    owed_since = models.DateTimeField(null=True)

    class Meta:
        db_table = "dispatch_job"

    def __str__(self) -> str:
        return self.name
