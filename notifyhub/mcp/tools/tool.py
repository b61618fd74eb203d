"""What a tool is made of: a description, a schema, and a function that turns its arguments into an API call.

The schema only describes the arguments to an agent. It is the API that checks their values.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any
from urllib.parse import parse_qsl

from django.core.validators import slug_re

from apps.base.api.pagination import Pages
from apps.base.documents import storable
from apps.base.errors import Invalid
from apps.workspaces.access import no_such_workspace
from apps.workspaces.models import GLOBAL
from notifyhub.mcp.api import Call

Schema = dict[str, Any]


def text(description: str, **more: object) -> Schema:
    return {"type": "string", "description": description, **more}


def flag(description: str) -> Schema:
    return {"type": "boolean", "description": description}


def several(description: str, items: Schema, most: int, **more: object) -> Schema:
    return {"type": "array", "description": description, "items": items, "maxItems": most, **more}


WORKSPACE = text("A workspace's slug. The default is your only one besides Global; a refusal lists them.")
LIMIT = {
    "type": "integer",
    "description": f"How many to a page. The default is {Pages.page_size}.",
    "minimum": 1,
    "maximum": Pages.max_page_size,
}
CURSOR = text("For the next page: the last answer's `next`, as it is, with the same workspace.")


class Arguments:
    """Hands out a tool's arguments, each only once. Whatever is left over is unknown to the tool."""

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

    def page(self, *filters: str) -> dict[str, str]:
        """The query for a list. `cursor` may be the whole URL from `next`, whose filters then apply too."""
        query = self.query(*filters, "limit", "cursor")
        carried = dict(parse_qsl(query.get("cursor", "").partition("?")[2]))
        return carried | query | {"cursor": carried["cursor"]} if "cursor" in carried else query

    def workspace(self) -> str:
        """The path of the workspace that is named, or else of the caller's only one besides Global."""
        slug = self.query("workspace").get("workspace") or self._only_workspace()
        if not slug_re.match(slug):
            raise no_such_workspace()
        return f"/api/workspaces/{slug}"

    def segment(self, name: str) -> str:
        """One part of a path. A slash in it would lead to another endpoint."""
        if not (value := self.query(name).get(name)):
            raise Invalid("This field is required.", attr=name, code="required")
        return value.replace("/", "%2F")

    def _only_workspace(self) -> str:
        slugs: list[str] = [workspace["slug"] for workspace in self._me["workspaces"]]
        candidates = [slug for slug in slugs if slug != GLOBAL] or slugs
        if not candidates:
            raise no_such_workspace()
        if len(candidates) > 1:
            raise Invalid(
                f"Name one of your workspaces: {', '.join(slugs)}.", attr="workspace", code="required"
            )
        return candidates[0]


def _as_text(name: str, value: object) -> str:
    if isinstance(value, dict | list):
        raise Invalid("Give one value here, not a list or an object.", attr=name)
    return str(value).lower() if isinstance(value, bool) else str(value)


ToCall = Callable[[Arguments], Call]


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
    to_call: ToCall

    def call(self, given: dict[str, Any], me: Any) -> Call:
        arguments = Arguments(given, me)
        call = self.to_call(arguments)
        if arguments.unused:
            raise self._unwanted(arguments.unused[0])
        return call

    def _unwanted(self, name: str) -> Invalid:
        if name in self.schema["properties"]:
            return Invalid("This field does not go with the others given. Leave it out.", attr=name)
        detail = f"There is no such field. Use {', '.join(self.schema['properties'])}."
        return Invalid(detail, attr=storable(name)[:200], code="unknown_field")


def tool(title: str, effect: Effect, /, *required: str, **fields: Schema) -> Callable[[ToCall], Tool]:
    """The function's name is the tool's, and its docstring is what an agent reads."""

    def define(to_call: ToCall) -> Tool:
        schema = {"type": "object", "properties": fields, "required": list(required)}
        description = " ".join((inspect.getdoc(to_call) or "").split())
        return Tool(to_call.__name__, title, description, effect, schema, to_call)

    return define
