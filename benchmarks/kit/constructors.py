"""Times notifyhub's and Django's ways to make a model's instance. Call it through `call_inside`."""

import json
import time
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

from django.db import DEFAULT_DB_ALIAS
from django.db.models import Model

from apps.base import bulk
from apps.base.internals import instance
from apps.delivery.models import Line
from apps.events.models import Event
from apps.inbox.models import Item

ROUNDS = 7


def compare(times: int) -> str:
    """For each case, the microseconds of notifyhub's way and of the fastest public one, as JSON."""
    cases = {f"a new {model.__name__.lower()}": _new(model) for model in (Event, Line, Item)}
    cases["an event that the courier reads"] = _read(Event, without="decisions")
    return json.dumps({label: [_microseconds(way, times) for way in ways] for label, ways in cases.items()})


def _new(model: type[Model]) -> list[Callable[[], object]]:
    """Django's constructor is fastest with positional arguments."""
    defaults = _values(model)
    given = dict(list(defaults.items())[::2])

    def positional(**values: Any) -> Model:
        return model(*{**defaults, **values}.values())

    return [partial(bulk.unsaved, model, **given), partial(positional, **given)]


def _read(model: type[Model], without: str) -> list[Callable[[], object]]:
    values = {name: value for name, value in _values(model).items() if name != without}
    names, record = list(values), list(values.values())
    return [
        lambda: instance(model, dict(zip(names, record, strict=True))),
        lambda: model.from_db(DEFAULT_DB_ALIAS, names, record),
    ]


def _values(model: type[Model]) -> dict[str, Any]:
    return {field.attname: field.get_default() for field in bulk.stored_fields(model)}


def _microseconds(way: Callable[[], object], times: int) -> float:
    return min(timeit.repeat(way, timer=time.process_time, number=times, repeat=ROUNDS)) / times * 1e6
