"""Lines that wait for another. They stand in their lane without a due time, until this gives them one."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from uuid import UUID

from django.utils import timezone

from apps.base import bulk
from apps.base.wake import Work, wake
from apps.delivery.courier.work import Result
from apps.delivery.models import Line, Outcome
from apps.events.planning import Policy


def let_go(recorded: Sequence[Result]) -> None:
    """A preset's next target waits only for a first result of the one before, whatever that is."""
    events = defaultdict(list)
    for claim in (result.claim for result in recorded if result.claim.params.get("leads")):
        events[claim.policy_id, claim.params["position"]].append(claim.event_id)
    waiting = Line.objects.filter(outcome=Outcome.SENDING, due_at=None, policy=Policy.PRESET)
    for (preset_id, position), uids in events.items():
        following = waiting.filter(event__in=uids, policy_id=preset_id, params__after_position=position)
        if following.update(due_at=timezone.now()):
            wake(Work.DELIVER)


def line_up(lines: Sequence[Line]) -> None:
    """Of presets' lines that were just made due, only each event's first target stays so."""
    following = []
    for before, line in pairwise(sorted(lines, key=lambda line: (_chain(line), _position(line)))):
        if _chain(before) == _chain(line):
            line.params, line.due_at = {**(line.params or {}), "after_position": _position(before)}, None
            following.append(line)
    bulk.update(following, "params", "due_at")


def _chain(line: Line) -> tuple[UUID, int | None]:
    return line.event_id, line.policy_id


def _position(line: Line) -> int:
    return int((line.params or {})["position"])
