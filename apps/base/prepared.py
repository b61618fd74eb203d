"""Lookups that every request makes. Compiling one costs ten times as much as running it."""

from functools import cached_property
from typing import Any, Generic, TypeVar

from django.db import connection
from django.db.models import Model, QuerySet
from django.db.models.query import RelatedPopulator  # type: ignore[attr-defined]

from apps.base import sql

Row = TypeVar("Row", bound=Model)


class Prepared(Generic[Row]):
    """A queryset that is compiled once. Its filter holds stand-ins, which `first` replaces in order."""

    def __init__(self, queryset: QuerySet[Row]) -> None:
        self._queryset = queryset

    def first(self, *values: Any) -> Row | None:
        compiler, statement, populator = self._compiled
        rows = sql.run_planned(statement, *values)
        found: list[Row] = []
        for row in compiler.results_iter([rows[:1]]):
            populator.populate(row, found)
        return found[0] if found else None

    @cached_property
    def _compiled(self) -> tuple[Any, str, Any]:
        compiler: Any = self._queryset.query.clone().get_compiler(connection=connection)
        statement, _ = compiler.as_sql()
        # What `select_related` uses to make an object of a row. Here it hands the object to a list.
        layout = {
            **compiler.klass_info,
            "from_parent": False,
            "local_setter": list.append,
            "remote_setter": _ignore,
        }
        return compiler, statement, RelatedPopulator(layout, compiler.select, connection.alias)


def _ignore(*_: object) -> None:
    pass
