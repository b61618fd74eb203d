"""Inserts for the hot tables. `bulk_create` compiles SQL for every value, which costs more than the write."""

import json
from collections.abc import Callable, Sequence
from datetime import UTC
from functools import cache
from operator import attrgetter
from typing import Any, TypeVar

from django.db import connection, models
from django.db.models.base import ModelState

Row = TypeVar("Row", bound=models.Model)

# How Django stores the types that SQLite lacks.
_AS_SQLITE_TEXT: dict[str, Callable[[Any], str]] = {
    "UUIDField": attrgetter("hex"),
    "DateTimeField": lambda moment: str(moment.astimezone(UTC).replace(tzinfo=None)),
    "JSONField": json.dumps,
}


def unsaved(model: type[Row], **values: Any) -> Row:
    """`model(**values)` at a tenth of the cost. Relations go by their id, as in `event_id`."""
    constants, factories = _defaults(model)
    row = model.__new__(model)
    made = {name: make() for name, make in factories.items()}
    row.__dict__ = {"_state": ModelState(), **constants, **made, **values}
    return row


def insert(rows: Sequence[models.Model]) -> None:
    """Write unsaved rows of one model, in order, in one statement. Generated ids are not read back."""
    if rows:
        write = _insert_as_json if connection.vendor == "postgresql" else _insert_each
        write(rows, *_layout(type(rows[0])))


@cache
def _defaults(model: type[models.Model]) -> tuple[dict[str, Any], dict[str, Callable[[], Any]]]:
    fields = model._meta.concrete_fields
    factories = {
        field.attname: field.default for field in fields if field.has_default() and callable(field.default)
    }
    return {field.attname: field.get_default() for field in fields}, factories


@cache
def _layout(model: type[models.Model]) -> tuple[str, str, list[models.Field[Any, Any]]]:
    fields = [field for field in model._meta.concrete_fields if not isinstance(field, models.AutoField)]
    return model._meta.db_table, ", ".join(f'"{field.column}"' for field in fields), fields


def _insert_as_json(rows: Sequence[models.Model], table: str, columns: str, fields: list[Any]) -> None:
    names = [field.column for field in fields]
    values = attrgetter(*(field.attname for field in fields))
    records = json.dumps([dict(zip(names, values(row), strict=True)) for row in rows], default=str)
    source = f"json_populate_recordset(NULL::{table}, %s)"
    with connection.cursor() as cursor:
        cursor.execute(f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {source}", [records])


def _insert_each(rows: Sequence[models.Model], table: str, columns: str, fields: list[Any]) -> None:
    values = attrgetter(*(field.attname for field in fields))
    records = [list(values(row)) for row in rows]
    for position, field in enumerate(fields):
        if convert := _AS_SQLITE_TEXT.get(getattr(field, "target_field", field).get_internal_type()):
            for record in records:
                if record[position] is not None:
                    record[position] = convert(record[position])
    marks = ", ".join(["%s"] * len(fields))
    with connection.cursor() as cursor:
        cursor.executemany(f"INSERT INTO {table} ({columns}) VALUES ({marks})", records)
