"""Silences and quiet hours put straight into their tables."""

from datetime import time, timedelta

from django.utils import timezone

from apps.catalog.models import QuietHours
from apps.silences.models import Silence
from apps.workspaces.settings_version import settings_changed


def add_silence(workspace, author, minutes=60, **fields):
    now = timezone.now()
    fields = {"starts_at": now, "ends_at": now + timedelta(minutes=minutes), **fields}
    silence = Silence.objects.create(workspace=workspace, author=author, **fields)
    settings_changed(workspace)
    return silence


def keep_quiet(workspace, person, start="22:00", end="07:00"):
    member = workspace.members.get(person=person)
    QuietHours.objects.create(member=member, start=time.fromisoformat(start), end=time.fromisoformat(end))
    settings_changed(workspace)
