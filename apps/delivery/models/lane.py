from django.db import models


class Lane(models.Model):
    """What holds a lane back, for every worker alike. A lane that was never held back has no row."""

    key = models.CharField(max_length=64, primary_key=True)
    # The receiver asked to be left alone until then.
    paused_until = models.DateTimeField(null=True)
    # The lane's rate allows the next send then.
    next_turn_at = models.DateTimeField(null=True)
