from django.db import models

from apps.workspaces.models import Person, Workspace


class Silence(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="silences")
    # Each of these three that is empty matches every event.
    source = models.CharField(max_length=512, blank=True)
    name = models.CharField(max_length=200, blank=True)
    conditions = models.JSONField(default=list)
    # So that one started from an item covers that item's subject and no other.
    subject = models.CharField(max_length=512, blank=True)
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField()
    author = models.ForeignKey(Person, models.PROTECT, related_name="+")
    comment = models.TextField(blank=True)

    def __str__(self) -> str:
        source = f" from {self.source}" if self.source else ""
        return f"{self.name or 'Every event'}{source}"
