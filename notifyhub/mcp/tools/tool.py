"""A tool is a description, a schema and the call to its HTTP twin that its arguments stand for."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from apps.base.documents import storable
from apps.base.errors import Invalid
from notifyhub.mcp.api import Call
from notifyhub.mcp.tools.arguments import Arguments
from notifyhub.mcp.tools.fields import Schema

Twin = Callable[[Arguments], Call]


class Effect(Enum):
    READS = auto()
    CHANGES = auto()
    OVERWRITES = auto()
    SENDS = auto()


@dataclass(frozen=True)
class Tool:
    name: str
    title: str
    description: str
    effect: Effect
    schema: Schema
    twin: Twin

    def call(self, given: dict[str, Any], me: Any) -> Call:
        arguments = Arguments(given, me)
        call = self.twin(arguments)
        if arguments.unused:
            raise self._unwanted(arguments.unused[0])
        return call

    def _unwanted(self, name: str) -> Invalid:
        if name in self.schema["properties"]:
            return Invalid("This field does not go with the others given. Leave it out.", attr=name)
        detail = f"There is no such field. Use {', '.join(self.schema['properties'])}."
        return Invalid(detail, attr=storable(name)[:200], code="unknown_field")


def tool(title: str, effect: Effect, /, *required: str, **fields: Schema) -> Callable[[Twin], Tool]:
    """The function's name is the tool's, and its docstring is what an agent reads."""

    def define(twin: Twin) -> Tool:
        schema = {"type": "object", "properties": fields, "required": list(required)}
        description = " ".join((inspect.getdoc(twin) or "").split())
        return Tool(twin.__name__, title, description, effect, schema, twin)

    return define
