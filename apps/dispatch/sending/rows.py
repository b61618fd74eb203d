from collections.abc import Sequence
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import Model

from apps.delivery.courier.work import Claim
from apps.events.models import Event

Row = TypeVar("Row", bound=Model)


def load(model: type[Row], keys: Sequence[int | str]) -> dict[Any, Row]:
    """`in_bulk` without compiling a query, which every round would pay for."""
    table, key, marks = model._meta.db_table, model._meta.pk.column, ", ".join(["%s"] * len(keys))
    rows = model._default_manager.raw(f"SELECT * FROM {table} WHERE {key} IN ({marks})", keys)
    return {row.pk: row for row in rows}


def events_of(claims: Sequence[Claim]) -> dict[UUID, Event]:
    return load(Event, list({claim.event_id.hex for claim in claims}))
