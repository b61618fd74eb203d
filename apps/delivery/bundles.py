"""Several lines in one send. The carrier is tried, and its riders wait in no lane and share its fate."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from apps.base import bulk
from apps.base.wake import Work, wake
from apps.delivery import histories
from apps.delivery.courier import counts
from apps.delivery.courier.work import Claim, Result
from apps.delivery.models import Line, Outcome


def board(line_ids: Sequence[int], now: datetime, **fields: Any) -> None:
    """Send the first line down its lane with the others as its riders. All of them get `fields`.

    The carrier becomes urgent if any of them is.
    """
    carrier_id, *rider_ids = line_ids
    fields |= {"outcome": Outcome.SENDING, "attempts_before_replay": F("attempts")}
    urgent = Line.objects.filter(pk__in=line_ids, urgent=True).exists()
    Line.objects.filter(pk=carrier_id).update(due_at=now, carrier_id=None, urgent=urgent, **fields)
    Line.objects.filter(pk__in=rider_ids).update(due_at=None, carrier_id=carrier_id, lane="", **fields)
    wake(Work.DELIVER)


def seat(lines: Sequence[Line]) -> None:
    """Make one the carrier of the others, without saving them. All have just entered one lane.

    It is the first urgent line, so that the send is urgent too, or else simply the first.
    """
    carrier, *riders = sorted(lines, key=lambda line: not line.urgent)
    for rider in riders:
        rider.due_at, rider.carrier_id, rider.lane = None, carrier.pk, ""


def hand_over(carrier_id: int, lane: str, now: datetime) -> None:
    """The carrier drops out, and its first rider carries the rest."""
    riders = Line.objects.filter(carrier_id=carrier_id).order_by("pk")
    if line_ids := list(riders.values_list("pk", flat=True)):
        board(line_ids, now)
        Line.objects.filter(pk=line_ids[0]).update(lane=lane)


def disband(lines: QuerySet[Line]) -> None:
    """Put the riders of these lines back in their lane, each by itself. A send under way is left alone."""
    carrying = lines.filter(Exists(Line.objects.filter(carrier_id=OuterRef("pk"))), token=None).order_by("pk")
    for pk, lane, due_at in carrying.select_for_update().values_list("pk", "lane", "due_at"):
        Line.objects.filter(carrier_id=pk).update(carrier_id=None, lane=lane, due_at=due_at)


def share_fate(result: Result) -> None:
    """Write a carrier's result on its riders. Each keeps the attempts from before it boarded."""
    riders, before = Line.objects.filter(carrier_id=result.claim.line_id), result.claim.attempts_before_replay
    own = riders.order_by("pk").select_for_update().values_list("pk", "attempts_before_replay", "history")
    _, shared = histories.split(result.history, before)
    tried = [
        Line(pk=pk, history=histories.split(history, count)[0] + shared)
        for pk, count, history in own
        if count
    ]
    riders.update(
        outcome=result.outcome,
        reason=result.reason,
        attempts=F("attempts_before_replay") + (result.attempts - before),
        history=shared,
        settled_at=None if result.due_at else result.at,
    )
    bulk.update(tried, "history")
    counts.count_riders(result, len(own))


def claims_of_riders(carrier: Claim) -> list[Claim]:
    """The carrier's claim as it holds for each of its riders, oldest first."""
    riders = Line.objects.filter(carrier_id=carrier.line_id).order_by("pk")
    rows: Any = riders.values(
        "event_id", "policy", "policy_id", "address", "escalation", "params", line_id=F("pk")
    )
    return [replace(carrier, **row | {"params": row["params"] or {}, "carries": False}) for row in rows]


def unfolded(results: Sequence[Result]) -> list[Result]:
    """The results, and then each carrier's once more for every rider."""
    carried = (result for result in results if result.claim.carries)
    return [
        *results,
        *(replace(one, claim=claim) for one in carried for claim in claims_of_riders(one.claim)),
    ]


def riders_of(claims: Sequence[Claim]) -> dict[int, list[Line]]:
    """By each claim's line id, its riders with their events, oldest first."""
    found: dict[int, list[Line]] = defaultdict(list)
    riders = Line.objects.filter(carrier_id__in=[claim.line_id for claim in claims if claim.carries])
    for rider in riders.select_related("event").order_by("pk"):
        found[rider.carrier_id or 0].append(rider)
    return found


def with_riders(line_ids: Collection[int]) -> QuerySet[Line]:
    return Line.objects.filter(Q(pk__in=line_ids) | Q(carrier_id__in=line_ids))
