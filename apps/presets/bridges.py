from django.db.models import QuerySet

from apps.delivery.models import Channel
from apps.events.planning import PERSONAL_CHANNELS
from apps.workspaces.models import GLOBAL


def all_bridges() -> QuerySet[Channel]:
    """A bridge is a team channel in Global."""
    return Channel.objects.filter(workspace__slug=GLOBAL).exclude(kind__in=PERSONAL_CHANNELS).order_by("name")
