"""Checking a nested setting in a service, so that a page and the API refuse it in the same words."""

from collections.abc import Mapping
from typing import Any

from rest_framework import serializers
from rest_framework.settings import api_settings

from apps.base.errors import Invalid


class Several(serializers.ListField):
    """A list whose length is checked before any element is read, and that is read up to its first fault."""

    default_error_messages = {"empty": "Give at least one.", "not_a_list": "Send a list, in [brackets]."}

    def __init__(self, child: Any, most: int, **options: Any) -> None:
        super().__init__(child=child, max_length=most, **options)

    def run_child_validation(self, data: Any) -> Any:
        if len(data) > (self.max_length or 0):
            self.fail("max_length", max_length=self.max_length)
        if isinstance(self.child, serializers.Serializer) and None in data:
            fault = {api_settings.NON_FIELD_ERRORS_KEY: ["Send a JSON object here, not null."]}
            raise serializers.ValidationError({data.index(None): fault}, "null")
        return [_read(self.child, position, element) for position, element in enumerate(data)]


class Headers(serializers.DictField):
    """Text by name, read up to its first fault."""

    child = serializers.CharField()

    def run_child_validation(self, data: Any) -> Any:
        return {name: _read(self.child, name, value) for name, value in data.items()}


def _read(field: Any, place: Any, value: Any) -> Any:
    try:
        return field.run_validation(value)
    except serializers.ValidationError as error:
        raise serializers.ValidationError({place: error.detail}) from None


class Word(serializers.ChoiceField):
    """One of a few words, in any letter case."""

    def to_internal_value(self, data: Any) -> str:
        word = data.strip().lower() if isinstance(data, str) else None
        if word not in self.choices:
            raise serializers.ValidationError(f"Use one of {', '.join(self.choices)}.", "invalid_choice")
        return str(word)


def checked(serializer: serializers.Serializer[Any]) -> dict[str, Any]:
    """The serializer's clean values. Its first fault is raised, with the field's dotted path."""
    if not serializer.is_valid():
        raise _first_refusal(serializer.errors, [])
    return dict(serializer.validated_data)


def _first_refusal(errors: Any, path: list[str]) -> Invalid:
    if isinstance(errors, Mapping):
        key, inner = next(iter(errors.items()))
        # A fault in a list of plain values belongs to the list, which is one field of the form.
        own = key == api_settings.NON_FIELD_ERRORS_KEY or (isinstance(key, int) and isinstance(inner, list))
        return _first_refusal(inner, path if own else [*path, str(key)])
    return Invalid(str(errors[0]), attr=".".join(path) or None, code=errors[0].code)
