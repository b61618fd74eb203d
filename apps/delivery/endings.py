"""Giving a whole set of waiting lines one final outcome."""

from datetime import datetime
from typing import Any

from django.db import DEFAULT_DB_ALIAS
from django.db.models import QuerySet
from django.db.models.sql import UpdateQuery

from apps.base import sql
from apps.delivery.counting import Metric, count
from apps.delivery.models import Line, Outcome


def end(lines: QuerySet[Line], outcome: Outcome, reason: str, now: datetime, **more: Any) -> None:
    """As `lines.update()`, which cannot say whose lines it changed, and so would need a second statement."""
    query: Any = lines.query.chain(UpdateQuery)
    query.add_update_values({"outcome": outcome, "reason": reason, "due_at": None, "settled_at": now, **more})
    statement, parameters = query.get_compiler(DEFAULT_DB_ALIAS).as_sql()
    ended = sql.run(f"{statement} RETURNING channel_id, policy", *parameters)
    count(Metric.LINES, ((outcome, channel_id, policy) for channel_id, policy in ended))
