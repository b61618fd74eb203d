"""Presets' lines that wait for another. They stand in their lane without a due time until then.

A chain is one preset's lines for one event. Whoever changes it locks its waiting lines before reading them,
so that none comes to wait for a line whose result is being recorded just then.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from apps.base import bulk
from apps.base.wake import Work, wake
from apps.delivery import bundles
from apps.delivery.counting import count_ended
from apps.delivery.courier.work import Result
from apps.delivery.models import Line, Outcome, channel_lane
from apps.events.planning import Policy
from apps.events.reasons import Reason

# The event, the preset, and the position among its targets.
Place = tuple[UUID, int | None, int | None]


def let_go(recorded: Sequence[Result]) -> None:
    """A preset's next target waits only for a first result of the one before, whatever that is."""
    of_presets = bundles.unfolded([result for result in recorded if result.claim.policy == Policy.PRESET])
    leaders = [result.claim for result in of_presets if result.claim.params.get("leads")]
    if not leaders:
        return
    tried = {(claim.event_id, claim.policy_id, claim.params["position"]) for claim in leaders}
    waiting = _lock(Line.objects.filter(event__in={claim.event_id for claim in leaders}, due_at=None))
    if following := [line.pk for line in waiting if _awaited(line) in tried]:
        Line.objects.filter(pk__in=following).update(due_at=timezone.now())
        wake(Work.DELIVER)


def line_up(lines: Sequence[Line]) -> None:
    """Of presets' lines that were just made due, only the first of each chain stays so."""
    following = []
    for before, line in pairwise(sorted(lines, key=_place)):
        if (before.event_id, before.policy_id) == (line.event_id, line.policy_id):
            _wait_for(line, _place(before))
            following.append(line)
    bulk.update(following, "params", "due_at")


def suppress(bridge_id: int) -> None:
    """Skip the presets' lines that wait for this bridge. Those behind them move up, and keep their order."""
    lane, now = channel_lane(bridge_id), timezone.now()
    bundles.disband(Line.objects.filter(outcome=Outcome.SENDING, lane=lane))
    events = Line.objects.filter(outcome=Outcome.SENDING, lane=lane).values("event")
    lines = _lock(Line.objects.filter(event__in=events, token=None))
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


def _lock(lines: QuerySet[Line]) -> list[Line]:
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
