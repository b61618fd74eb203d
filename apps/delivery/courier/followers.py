"""Lines that wait for another. They stand in their lane without a due time, until this gives them one."""

from collections import defaultdict
from collections.abc import Sequence

from django.utils import timezone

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
