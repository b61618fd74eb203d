"""Dealing a tool's arguments out to its twin's path, query and body. The twin judges their values."""

from typing import Any

from apps.base.errors import Invalid


class Arguments:
    """Each argument is taken once, so what is left over is unknown to the tool."""

    def __init__(self, given: dict[str, Any], me: Any) -> None:
        self._left = dict(given)
        self._me = me

    @property
    def unused(self) -> list[str]:
        return list(self._left)

    def take(self, *names: str) -> dict[str, Any]:
        return {name: self._left.pop(name) for name in names if name in self._left}

    def rest(self) -> dict[str, Any]:
        return self.take(*self._left)

    def query(self, *names: str) -> dict[str, str]:
        taken = self.take(*names)
        return {name: _as_text(name, value) for name, value in taken.items() if value is not None}

    def segment(self, name: str) -> str:
        """One part of a path. A slash in it would lead to another endpoint."""
        if not (value := self.query(name).get(name)):
            raise Invalid("This field is required.", attr=name, code="required")
        return value.replace("/", "%2F")


def _as_text(name: str, value: object) -> str:
    if isinstance(value, dict | list):
        raise Invalid("Give one value here, not a list or an object.", attr=name)
    return str(value).lower() if isinstance(value, bool) else str(value)
