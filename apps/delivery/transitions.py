"""Giving a whole set of waiting lines one final outcome."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from apps.base import sql
from apps.delivery.counting import Metric, count
from apps.delivery.models import Line, Outcome


def end(lines: QuerySet[Line], outcome: Outcome, reason: str, now: datetime, **more: Any) -> None:
    ending = {"outcome": outcome, "reason": reason, "due_at": None, "settled_at": now, **more}
    ended = sql.update_returning(lines, ending, "channel_id", "policy")
    count(Metric.LINES, ((outcome, channel_id, policy) for channel_id, policy in ended))
