"""Questions about the ledger."""

from datetime import datetime

from django.db.models import OuterRef, QuerySet, Subquery

from apps.delivery.courier import queue
from apps.delivery.models import Line
from apps.workspaces import access
from apps.workspaces.models import Person, Workspace


def lines_of(actor: access.Actor, workspace: Workspace) -> QuerySet[Line]:
    """The workspace's lines, each with its recipient's `username`. A line holds none of its event's text."""
    access.require_admin(actor, workspace)
    username = Person.objects.filter(pk=OuterRef("recipient_id")).values("username")
    return Line.objects.filter(workspace=workspace).annotate(username=Subquery(username))


def oldest_due_at(now: datetime) -> datetime | None:
    """Since when a line has waited for a worker. Time spent behind a pause or a rate does not count."""
    return min((lane.opens_at for lane in queue.due_lanes(now) if lane.opens_at <= now), default=None)
