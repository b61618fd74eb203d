"""Making a summary of a lane's backlog, and taking out of one the lines that may no longer go."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from apps.delivery import bundles, ordering, transitions
from apps.delivery.courier import queue, results
from apps.delivery.courier.work import Claim, Destination, Result, Skip
from apps.delivery.models import UNDELIVERED, Line
from apps.events.planning import Policy

# It bounds the time for which one round keeps the other lanes waiting.
MOST_LINES = 5000


def gather(lane: str, most_singly: int, now: datetime) -> None:
    """If more than `most_singly` lines are due, board them, in the caller's transaction.

    A bridge serves every workspace, and only operators see presets' lines. A summary crosses neither border.
    """
    due = queue.lock_single_lines(lane, MOST_LINES, now)
    if len(due) <= most_singly:
        return
    groups = defaultdict(list)
    for line_id, workspace_id, policy in sorted(due):
        groups[workspace_id, policy == Policy.PRESET].append(line_id)
    for line_ids in groups.values():
        if len(line_ids) > 1:
            bundles.board(line_ids, now)


@transaction.atomic
def put_down(destination: Destination, carrier: Claim, skips: Sequence[Skip]) -> None:
    """End the riders among `skips`. If the carrier is among them too, the next rider takes the rest on."""
    if not Line.objects.filter(pk=carrier.line_id, token=carrier.token).select_for_update().first():
        return
    now = timezone.now()
    ended = [results.of_skip(skip, now) for skip in skips if skip.claim is not carrier]
    _end(ended, destination.lane, now)
    if len(ended) < len(skips):
        bundles.hand_over(carrier.line_id, destination.lane, now)
    if refused := [result for result in ended if result.outcome in UNDELIVERED]:
        destination.report(refused)


def _end(riders: Sequence[Result], lane: str, now: datetime) -> None:
    by_ending = defaultdict(list)
    for rider in riders:
        by_ending[rider.outcome, rider.reason].append(rider.claim.line_id)
    for (outcome, reason), line_ids in by_ending.items():
        transitions.end(
            Line.objects.filter(pk__in=line_ids), outcome, reason, now, carrier_id=None, lane=lane
        )
    ordering.unblock_targets(riders)
    ordering.unblock_resolves(riders)
