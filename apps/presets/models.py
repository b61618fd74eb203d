"""The table of presets. They belong to the installation, not to a workspace."""

from typing import Any

from django.db import models

from apps.workspaces.models import Profile


class Preset(models.Model):
    name = models.CharField(max_length=100, unique=True)
    # Exact names, or prefixes with one final `*`.
    events = models.JSONField(default=list)
    filter = models.TextField(blank=True)
    # [{"bridge_id", "canonical_route"}], in order
    targets = models.JSONField(default=list)
    # The profiles in which it is turned off. It is on in all others.
    off_in = models.ManyToManyField(Profile, related_name="+")

    built_in = models.BooleanField(default=False)
    # For a built-in preset, the version and hash of the default that it last took. If its content has another
    # hash, someone has edited it.
    default_version = models.PositiveIntegerField(null=True)
    default_hash = models.CharField(max_length=64, blank=True)

    def __str__(self) -> str:
        return self.name

    @property
    def content(self) -> dict[str, Any]:
        return {"events": self.events, "filter": self.filter, "targets": self.targets}
