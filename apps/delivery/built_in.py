from typing import Any

from apps.delivery.models import Channel
from apps.events.planning import PERSONAL_CHANNELS
from apps.workspaces.models import Workspace


def add_personal_channels(instance: Workspace, created: bool, raw: bool, **_: Any) -> None:
    """Give a new workspace its in-app, email and push channels."""
    if created and not raw:
        Channel.objects.bulk_create(
            Channel(workspace=instance, name=kind, kind=kind) for kind in PERSONAL_CHANNELS
        )
