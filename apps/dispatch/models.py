from django.db import models


class Mark(models.Model):
    """What the pipeline remembers for a while. The row is also the lock that orders concurrent events."""

    key = models.CharField(max_length=32, primary_key=True)
    value = models.JSONField(null=True)
    expires_at = models.DateTimeField()
    # If this is in the future, the clock has been set back since, and the mark no longer counts.
    written_at = models.DateTimeField(null=True)
