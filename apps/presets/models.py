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
    # It is on in every other profile.
    off_in = models.ManyToManyField(Profile, related_name="+")

    built_in = models.BooleanField(default=False)
    # The default that it was last set to. It is modified if its content no longer has this hash.
    default_version = models.PositiveIntegerField(null=True)
    default_hash = models.CharField(max_length=64, blank=True)

    def __str__(self) -> str:
        return self.name

    @property
    def content(self) -> dict[str, Any]:
        return {"events": self.events, "filter": self.filter, "targets": self.targets}
