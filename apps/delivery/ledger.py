"""Reading the ledger: which lines an actor may see, which a fault stopped, and how many there are."""

from collections import Counter
from collections.abc import Collection
from datetime import date, datetime, time, timedelta
from typing import Any

from django.db.models import Count, F, OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.functions import Coalesce, NullIf
from django.utils import timezone

from apps.delivery.courier import queue
from apps.delivery.models import UNDELIVERED, WAITING, Line, Outcome
from apps.delivery.models.line import end_of_lane
from apps.events.models import Event
from apps.events.planning import Policy
from apps.events.reasons import Reason
from apps.workspaces import access, workspaces
from apps.workspaces.models import Person, Workspace

RETRYING = Q(outcome=Outcome.SENDING, token=None, attempts__gt=F("attempts_before_replay"))
# These two repeat the conditions of their partial indexes word for word, or SQLite would not use those.
ENDED_UNDELIVERED = Q(outcome=Outcome.FAILED) | Q(outcome=Outcome.REFUSED)
# With `outcome=SKIPPED`, SQLite would choose another index and read every skipped line. Hence the negation.
SWITCHED_OFF = ~Q(outcome__in=[*WAITING, *UNDELIVERED, Outcome.DELIVERED]) & (
    Q(reason=Reason.CHANNEL_OFF)
    | Q(reason=Reason.AUTOMATION_OFF)
    | Q(reason=Reason.ROUTE_DISABLED)
    | Q(reason=Reason.AUTHOR_GONE)
)
# What a fault stopped, and Replay takes. Any other skip was someone's choice.
STOPPED = ENDED_UNDELIVERED | RETRYING | SWITCHED_OFF


def stopped(lines: QuerySet[Line]) -> list[QuerySet[Line]]:
    """Those of the lines that a fault stopped, in three parts that each read an index."""
    return [lines.filter(part) for part in (ENDED_UNDELIVERED, RETRYING, SWITCHED_OFF)]


def in_lanes(automation_lanes: Collection[str]) -> Q:
    """The lines of these automations. A bundled line has no lane, and names its automation in `params`."""
    ids = [end_of_lane(lane)[1] for lane in automation_lanes]
    return Q(lane__in=automation_lanes) | Q(params__automation__in=ids)


def lines_for(actor: access.Actor, lines: QuerySet[Line]) -> QuerySet[Line]:
    """A preset's lines and decisions lie in the event's workspace, but only operators see them."""
    return lines if access.is_operator(actor) else lines.exclude(policy=Policy.PRESET)


def decisions_for(actor: access.Actor, event: Event) -> list[dict[str, Any]]:
    others = [decision for decision in event.decisions if decision["policy"] != Policy.PRESET]
    return others if len(others) == len(event.decisions) or not access.is_operator(actor) else event.decisions


def lines_of(actor: access.Actor, workspace: Workspace) -> QuerySet[Line]:
    """The workspace's lines, which hold none of their events' text.

    Each has its recipient's `username`, for which an outsider's address stands in.
    """
    access.require_admin(actor, workspace)
    username = Person.objects.filter(pk=OuterRef("recipient_id")).values("username")
    known_as = Coalesce(Subquery(username), NullIf("address", Value("")))
    return lines_for(actor, Line.objects.filter(workspace=workspace)).annotate(username=known_as)


def preset_lines() -> QuerySet[Line]:
    """The presets' lines of all workspaces, except deleted ones that have yet to be erased."""
    return Line.objects.filter(policy=Policy.PRESET).exclude(workspace__in=workspaces.deleted())


def oldest_due_at(now: datetime) -> datetime | None:
    """Since when a line has waited for a worker. Time spent behind a pause or a rate does not count."""
    return min((lane.opens_at for lane in queue.due_lanes(now) if lane.opens_at <= now), default=None)


def outcomes_on(workspace: Workspace, day: date, *, presets: bool = True) -> Counter[str]:
    """How the lines written on a day of the current time zone stand now."""
    start, end = (timezone.make_aware(datetime.combine(one, time.min)) for one in (day, day + timedelta(1)))
    # Naming every outcome lets the database count ranges of an index, without reading a row.
    lines = Line.objects.filter(workspace=workspace, outcome__in=Outcome.values)
    lines = lines.filter(created_at__gte=start, created_at__lt=end)
    # For the same reason the presets' lines are subtracted, not filtered out.
    hidden = lines.none() if presets else lines.filter(policy=Policy.PRESET)
    return _count_by("outcome", lines) - _count_by("outcome", hidden)


def _count_by(field: str, lines: QuerySet[Line]) -> Counter[Any]:
    return Counter(dict(lines.values_list(field).annotate(lines=Count("*"))))
