"""Form fields for a tool's input, built from the tool's JSON Schema.

The schema comes from a connector, so any part of it may be malformed. No field is required, because a draft
may be unfinished. Saving reports what the tool still needs.

Each field's `holds` says whether it can show a stored value without changing it. Values that no field can
hold go into the "Other input" field as JSON, so that saving the form does not lose them.
"""

import json
import re
from collections.abc import Collection, Mapping
from hashlib import sha256
from itertools import islice
from typing import Any

from django import forms

# The most fields for one tool. A route with five targets then stays well below Django's limit on fields.
MOST_FIELDS = 60
LONGEST_HELP = 300
DEEPEST = 50


class Text(forms.CharField):
    def __init__(self, **options: Any) -> None:
        super().__init__(
            strip=False, widget=forms.Textarea({"rows": 1, "data-placeholders": True}), **options
        )

    def holds(self, value: Any) -> bool:
        return isinstance(value, str) and value != "" and "\r" not in value

    def to_python(self, value: Any) -> str | None:
        return value.replace("\r\n", "\n") if value else None


class Number(forms.FloatField):
    def holds(self, value: Any) -> bool:
        return type(value) in (int, float) and abs(value) < 2**53

    def clean(self, value: Any) -> float | None:
        number = super().clean(value)
        # A long id would lose digits as a float.
        return int(value) if number is not None and re.fullmatch(r"\s*-?\d{1,300}\s*", value) else number


class Json(forms.CharField):
    """Django's own `JSONField` will not do, because it treats `[]` and `{}` as empty."""

    widget: Any = forms.Textarea({"rows": 2, "class": "json", "data-placeholders": True})

    def holds(self, value: Any) -> bool:
        return value is not None

    def written(self, value: Any) -> str:
        return json.dumps(value, ensure_ascii=False, indent=2)

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        try:
            read = json.loads(text or "null")
            json.dumps(read, allow_nan=False, ensure_ascii=False).encode()
        except (ValueError, RecursionError) as fault:
            raise forms.ValidationError(f"This is not valid JSON: {fault}.") from None
        if _deeper_than(read, DEEPEST):
            raise forms.ValidationError("This JSON is nested too deeply.")
        return read


class Choice(Json):
    """A drop-down list. It accepts a value that is no longer offered, so an old input stays as it was."""

    def __init__(self, values: list[Any], **options: Any) -> None:
        offered = {self.written(one): _wording(one) for one in values if one is not None}
        super().__init__(widget=forms.Select(choices=[("", "Not set"), *offered.items()]), **options)

    def written(self, value: Any) -> str:
        return json.dumps(value, ensure_ascii=False)


class Other(Json):
    def clean(self, value: Any) -> Any:
        read = super().clean(value)
        if not isinstance(read, dict | None):
            raise forms.ValidationError('Write an object, such as {"name": "value"}.')
        return read


def fields_for(schema: Any, stored_input: Mapping[str, Any], prefix: str) -> dict[str, forms.Field]:
    """Make the fields for the schema, filled in from `stored_input`. Their names start with `prefix`."""
    fields: dict[str, forms.Field] = {}
    other = dict(stored_input)
    for name, described in _properties(schema).items():
        field = fields[_field_name(prefix, name)] = _field(schema, name, described, other.get(name))
        if field.holds(other.get(name)):
            value = other.pop(name)
            field.initial = field.written(value) if isinstance(field, Json) else value
    return fields | {f"{prefix}-other": _other_field(schema, other)}


def input_from(schema: Any, cleaned_data: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    """Build a tool's input from the fields that `fields_for` made, leaving out the empty ones."""
    typed = {name: cleaned_data.get(_field_name(prefix, name)) for name in _properties(schema)}
    other = cleaned_data.get(f"{prefix}-other") or {}
    return other | {name: value for name, value in typed.items() if value is not None}


def without(schema: Any, names: Collection[str]) -> Any:
    """Return the schema without the named properties."""
    if properties := _part(schema, "properties", dict):
        return {**schema, "properties": {name: one for name, one in properties.items() if name not in names}}
    return schema


def _field(schema: Any, name: str, described: Any, stored: Any) -> Text | Number | Json:
    described = _simplified(schema, described)
    about = described.get("description")
    needed = "Needed. " if name in _part(schema, "required", list) else ""
    help_text = needed + (about[:LONGEST_HELP] if isinstance(about, str) else "")
    options: dict[str, Any] = {"label": name, "help_text": help_text, "required": False}
    kind = described.get("type", "string")
    if values := _part(described, "enum", list) or ([True, False] if kind == "boolean" else []):
        return Choice([*values, stored], **options)
    if kind in ("integer", "number"):
        return Number(**options)
    if kind == "string":
        return Text(**options)
    return Json(**options | {"label": f"{name} (JSON)"})


def _other_field(schema: Any, other: dict[str, Any]) -> Other:
    listed = len(_part(schema, "properties", dict))
    shown = other or not 0 < listed <= MOST_FIELDS or schema.get("additionalProperties")
    field = Other(
        label="Other input (JSON)",
        help_text="Whatever the tool takes that has no field here.",
        required=False,
        widget=None if shown else forms.HiddenInput,
    )
    field.initial = field.written(other) if other else ""
    return field


def _simplified(schema: Any, described: Any) -> dict[str, Any]:
    """Resolve `$ref` and drop "or null", which generated schemas use for enums and optional fields."""
    if not isinstance(described, dict):
        return {}
    options = _part(described, "anyOf", list) or _part(described, "oneOf", list)
    if options := [one for one in options if one != {"type": "null"}]:
        only = options[0] if len(options) == 1 and isinstance(options[0], dict) else {"type": "object"}
        described = only | described
    if reference := _part(described, "$ref", str):
        found = _part(_part(schema, "$defs", dict), reference.removeprefix("#/$defs/"), dict)
        described = (found or {"type": "object"}) | described
    kinds = [kind for kind in _part(described, "type", list) if kind != "null"]
    return described | {"type": kinds[0]} if len(kinds) == 1 else described


def _properties(schema: Any) -> dict[str, Any]:
    return dict(islice(_part(schema, "properties", dict).items(), MOST_FIELDS))


def _part(schema: Any, key: str, kind: type) -> Any:
    part = schema.get(key) if isinstance(schema, Mapping) else None
    return part if isinstance(part, kind) else kind()


def _field_name(prefix: str, name: str) -> str:
    fit = re.fullmatch(r"\w{1,64}", name, re.ASCII)
    return f"{prefix}_{name if fit else sha256(name.encode()).hexdigest()[:16]}"


def _wording(value: Any) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _deeper_than(value: Any, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    parts = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(_deeper_than(part, depth - 1) for part in parts)
