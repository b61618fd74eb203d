from django.db import models


class Job(models.Model):
    """When a periodic job next runs. A worker leases it by moving that time forward."""

    name = models.CharField(max_length=100, primary_key=True)
    due_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name
