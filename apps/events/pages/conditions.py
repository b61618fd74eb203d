"""A form's rows of conditions, which the page adds and removes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from django import forms

from apps.events.pages.fields import ListField, value_of

_ROW = re.compile(r"(conditions_[0-9]{1,4})_field")
# The row that the page copies.
_BLANK = "conditions_new"


class ConditionRows:
    """Making it gives the form the fields of each row that was sent, or else of each that is stored."""

    def __init__(self, form: forms.Form, stored: Sequence[Mapping[str, Any]]) -> None:
        self._form = form
        for number, condition in enumerate(stored):
            form.initial.update({f"conditions_{number}_{part}": condition[part] for part in condition})
        names = form.data if form.is_bound else form.initial
        self._rows = [found[1] for found in map(_ROW.fullmatch, names) if found]
        for row in (*self._rows, _BLANK):
            path = forms.TextInput({"list": "paths", "autocomplete": "off", "autocapitalize": "none"})
            form.fields[f"{row}_field"] = forms.CharField(label="Field", required=False, widget=path)
            form.fields[f"{row}_values"] = ListField(label="Is one of", offers="values")

    def __iter__(self) -> Iterator[list[forms.BoundField]]:
        return map(self._pair, self._rows)

    def blank(self) -> list[forms.BoundField]:
        return self._pair(_BLANK)

    def filled(self) -> list[str]:
        """What the names of each row's fields begin with. Blank rows are not saved, so they do not count."""
        return [row for row in self._rows if any(map(value_of, self._pair(row)))]

    def definition(self) -> list[dict[str, Any]]:
        pairs = map(self._pair, self.filled())
        return [{"field": value_of(path) or "", "values": _values_in(values)} for path, values in pairs]

    def _pair(self, row: str) -> list[forms.BoundField]:
        return [self._form[f"{row}_field"], self._form[f"{row}_values"]]


def _values_in(values: forms.BoundField) -> list[Any]:
    """Untouched values stay as they are stored, since typing cannot say all that the API can."""
    if values.initial and values.field.prepare_value(values.initial) == values.value():
        return list(values.initial)
    return value_of(values) or []
