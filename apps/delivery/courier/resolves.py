"""A resolve stands in its lane without a due time, until the lines that told of the trouble have ended.

Its `params["behind"]` lists those that were under way when it came, and `after_id` is the one it waits for.
Lines ahead are locked before those that wait, and a waiting line before the look at what is ahead of it.
So whichever of them ends last sees that the others have.
"""

from collections.abc import Sequence

from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from apps.base import bulk, sql
from apps.base.wake import Work, wake
from apps.delivery.courier.work import Result
from apps.delivery.models import WAITING, Line, Outcome

# By hand, because every round of the courier asks.
_WAITING_FOR = """
    SELECT waiting.id
    FROM delivery_line AS ended
    JOIN events_event AS event ON event.uid = ended.event_id
    JOIN delivery_line AS waiting ON waiting.event_id = event.resolved_by
    WHERE ended.id IN ({ids}) AND waiting.after_id IS NOT NULL AND waiting.channel_id = ended.channel_id
      AND COALESCE(waiting.recipient_id, 0) = COALESCE(ended.recipient_id, 0)
"""


def place(lines: Sequence[Line]) -> None:
    """Put each line behind one that is under way in its own lane, or make it due. It saves nothing."""
    lanes = _lanes_of(_ahead_of(lines)) if lines else {}
    for line in lines:
        # A held line has no lane yet, so it waits for each of its person's devices.
        ahead = (pk for pk in line.behind if pk in lanes and line.lane in ("", lanes[pk]))
        line.after_id = next(ahead, None)
        if line.outcome == Outcome.SENDING and line.carrier_id is None and line.token is None:
            # It keeps its place in the lane, ahead of the trouble's return.
            line.due_at = None if line.after_id else line.due_at or line.created_at


def let_go(recorded: Sequence[Result]) -> bool:
    """Answers whether any line was waiting for one of these."""
    ended = [result.claim for result in recorded if result.outcome != Outcome.SENDING]
    ids = [claim.line_id for claim in ended]
    if carriers := [claim.line_id for claim in ended if claim.carries]:
        ids += Line.objects.filter(carrier_id__in=carriers).values_list("pk", flat=True)
    if waiting := ids and _waiting_for(ids):
        _lock(Line.objects.filter(pk__in=waiting))
        # Asked again, since a held line that was being released has gained a twin for each further device.
        _move(Line.objects.filter(pk__in=_waiting_for(ids)))
    return bool(waiting)


def line_up(workspace_id: int, channel_id: int | None) -> None:
    """Call it when a channel's lines were ended, or set going again, by anyone but the courier."""
    lines = Line.objects.filter(workspace=workspace_id, channel=channel_id, outcome__in=WAITING)
    resolves = lines.filter(params__has_key="behind")
    if found := list(resolves.only("params")):
        _lock(_ahead_of(found))
        _move(resolves)


def _waiting_for(line_ids: Sequence[int]) -> list[int]:
    return [pk for (pk,) in sql.run(_WAITING_FOR.format(ids=", ".join(f"{pk:d}" for pk in line_ids)))]


def _move(resolves: QuerySet[Line]) -> None:
    lines = _lock(resolves)
    place(lines)
    bulk.update(lines, "after_id", "due_at")
    wake(Work.DELIVER)


def _lock(lines: QuerySet[Line]) -> list[Line]:
    return list(lines.defer("history").order_by("pk").select_for_update(no_key=True))


def _ahead_of(lines: Sequence[Line]) -> QuerySet[Line]:
    return Line.objects.filter(pk__in={pk for line in lines for pk in line.behind}, outcome=Outcome.SENDING)


def _lanes_of(lines: QuerySet[Line]) -> dict[int, str]:
    """By line id. A rider goes down its carrier's lane."""
    carriers_lane = Subquery(Line.objects.filter(pk=OuterRef("carrier_id")).values("lane"))
    return dict(lines.values_list("pk", Coalesce(carriers_lane, "lane")))
