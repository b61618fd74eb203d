"""The record that keeps a form from being submitted twice."""

from django.db import models


class Submit(models.Model):
    """A form that a browser sent a moment ago. `apps.base.submits` says what it is for."""

    # A keyed hash of the address and the fields, which may hold a password.
    fingerprint = models.CharField(primary_key=True, max_length=64)
    started_at = models.DateTimeField(db_index=True)
    # A hash of the CSRF cookie that the browser has after the answer. Empty while the view is at work.
    browser = models.CharField(max_length=64, blank=True, db_index=True)
    # Encrypted, since its cookies may hold a sign-in or a new key. Empty while the view is at work.
    answer = models.TextField(blank=True)
