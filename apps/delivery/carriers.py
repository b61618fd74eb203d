"""Several lines in one send. The carrier is tried, and its riders wait in no lane and share its fate."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from django.db.models import F, Q, QuerySet

from apps.base.wake import Work, wake
from apps.delivery.courier.work import Claim
from apps.delivery.models import Line, Outcome


def board(line_ids: Sequence[int], now: datetime, **fields: Any) -> None:
    """Send the first line down its lane with the others as its riders. All of them get `fields`."""
    carrier_id, *rider_ids = line_ids
    fields |= {"outcome": Outcome.SENDING, "attempts_before_replay": F("attempts")}
    Line.objects.filter(pk=carrier_id).update(due_at=now, carrier_id=None, **fields)
    Line.objects.filter(pk__in=rider_ids).update(due_at=None, carrier_id=carrier_id, lane="", **fields)
    wake(Work.DELIVER)


def riders_of(claims: Sequence[Claim]) -> dict[int, list[Line]]:
    """By each claim's line id, its riders with their events, oldest first."""
    found: dict[int, list[Line]] = defaultdict(list)
    riders = Line.objects.filter(carrier_id__in=[claim.line_id for claim in claims if claim.carries])
    for rider in riders.select_related("event").order_by("pk"):
        found[rider.carrier_id or 0].append(rider)
    return found


def with_riders(line_ids: Collection[int]) -> QuerySet[Line]:
    return Line.objects.filter(Q(pk__in=line_ids) | Q(carrier_id__in=line_ids))
