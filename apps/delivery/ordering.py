"""Lines that must not overtake another line."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from uuid import UUID

from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from apps.base import bulk, sql
from apps.base.wake import Work, wake
from apps.delivery import bundles
from apps.delivery.counting import count_ended
from apps.delivery.courier.work import Result
from apps.delivery.models import WAITING, Line, Outcome, channel_lane
from apps.events.planning import Policy
from apps.events.reasons import Reason

# By hand, because every round of the courier asks.
_WAITING_FOR = """
    SELECT waiting.id
    FROM delivery_line AS ended
    JOIN events_event AS event ON event.uid = ended.event_id
    JOIN delivery_line AS waiting ON waiting.event_id = event.resolved_by
    WHERE ended.id IN ({ids}) AND waiting.after_id IS NOT NULL AND waiting.channel_id = ended.channel_id
      AND COALESCE(waiting.recipient_id, 0) = COALESCE(ended.recipient_id, 0)
"""


def order_resolves(lines: Sequence[Line]) -> None:
    """Put each line behind one that is under way in its own lane, or make it due. It saves nothing."""
    lanes = _lanes_of(_ahead_of(lines)) if lines else {}
    for line in lines:
        # A held line has no lane yet, so it waits for each of its person's devices.
        ahead = (pk for pk in line.behind if pk in lanes and line.lane in ("", lanes[pk]))
        line.after_id = next(ahead, None)
        if line.outcome == Outcome.SENDING and line.carrier_id is None and line.token is None:
            # It keeps its place in the lane, ahead of the trouble's return.
            line.due_at = None if line.after_id else line.due_at or line.created_at


def unblock_resolves(recorded: Sequence[Result]) -> bool:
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


def reorder_resolves(workspace_id: int, channel_id: int | None) -> None:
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
    order_resolves(lines)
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


# The event, the preset, and the position among its targets.
Place = tuple[UUID, int | None, int | None]


def unblock_targets(recorded: Sequence[Result]) -> None:
    """A preset's next target waits only for a first result of the one before, whatever that is."""
    of_presets = bundles.unfolded([result for result in recorded if result.claim.policy == Policy.PRESET])
    leaders = [result.claim for result in of_presets if result.claim.params.get("leads")]
    if not leaders:
        return
    tried = {(claim.event_id, claim.policy_id, claim.params["position"]) for claim in leaders}
    waiting = _lock_chains(Line.objects.filter(event__in={claim.event_id for claim in leaders}, due_at=None))
    if following := [line.pk for line in waiting if _awaited(line) in tried]:
        Line.objects.filter(pk__in=following).update(due_at=timezone.now())
        wake(Work.DELIVER)


def chain_targets(lines: Sequence[Line]) -> None:
    """Of presets' lines that were just made due, only the first of each chain stays so."""
    following = []
    for before, line in pairwise(sorted(lines, key=_place)):
        if (before.event_id, before.policy_id) == (line.event_id, line.policy_id):
            _wait_for(line, _place(before))
            following.append(line)
    bulk.update(following, "params", "due_at")


def suppress_bridge(bridge_id: int) -> None:
    """Skip the presets' lines that wait for this bridge. Those behind them move up, and keep their order."""
    lane, now = channel_lane(bridge_id), timezone.now()
    bundles.disband(Line.objects.filter(outcome=Outcome.SENDING, lane=lane))
    events = Line.objects.filter(outcome=Outcome.SENDING, lane=lane).values("event")
    lines = _lock_chains(Line.objects.filter(event__in=events, token=None))
    leaving = {_place(line): line for line in lines if line.lane == lane}
    behind = [line for line in lines if line.lane != lane and line.due_at is None]
    for line in behind:
        _move_up(line, leaving)
    for line in leaving.values():
        line.settle(Outcome.SKIPPED, now, Reason.SUPPRESSED)
    bulk.update(list(leaving.values()), "outcome", "reason", "due_at", "settled_at")
    count_ended(leaving.values())
    bulk.update(behind, "params", "due_at")
    if behind:
        wake(Work.DELIVER)


def _move_up(line: Line, leaving: Mapping[Place, Line]) -> None:
    while line.due_at is None and (before := leaving.get(_awaited(line))):
        if before.due_at is None:
            _wait_for(line, _awaited(before))
        else:
            line.due_at = timezone.now()


def _lock_chains(lines: QuerySet[Line]) -> list[Line]:
    # Asked by policy, SQLite would read all waiting lines of presets and not just those of the events.
    waiting = (
        lines.filter(outcome=Outcome.SENDING, params__has_key="position").exclude(lane="").order_by("pk")
    )
    return list(waiting.only("event", "policy_id", "params", "lane", "due_at").select_for_update())


def _wait_for(line: Line, place: Place) -> None:
    line.params, line.due_at = {**(line.params or {}), "after_position": place[-1]}, None


def _place(line: Line) -> Place:
    return line.event_id, line.policy_id, (line.params or {}).get("position")


def _awaited(line: Line) -> Place:
    return line.event_id, line.policy_id, (line.params or {}).get("after_position")
