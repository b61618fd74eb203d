"""JSON Schema for the tools' arguments. It describes them to an agent; the API checks them."""

from typing import Any

from apps.base.api.pagination import Pages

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
