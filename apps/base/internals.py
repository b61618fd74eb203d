"""Makes a model's instance without running its constructor, which relies on Django's private API.

The pipeline and the courier make several instances for each event, and `python -m benchmarks instances` shows
what the constructor would cost them. No `pre_init` or `post_init` signal is sent for these instances.
"""

from typing import Any, TypeVar

from django.db.models import Model
from django.db.models.base import ModelState

Row = TypeVar("Row", bound=Model)


def instance(model: type[Row], values: dict[str, Any]) -> Row:
    """An unsaved row that keeps `values` as its attributes. A field that is left out counts as deferred."""
    row = model.__new__(model)
    values["_state"] = ModelState()
    row.__dict__ = values
    return row
