"""The table of marks. `marks.py` says what they are for."""

from django.db import models


class Mark(models.Model):
    """A value that the pipeline remembers until it expires. Its row also serves as a lock."""

    key = models.CharField(max_length=32, primary_key=True)
    value = models.JSONField(null=True)
    expires_at = models.DateTimeField()
    # If this is in the future, the clock has been set back since, and the mark no longer counts.
    written_at = models.DateTimeField(null=True)
