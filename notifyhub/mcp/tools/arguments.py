"""Dealing a tool's arguments out to its twin's path, query and body. The twin judges their values."""

from typing import Any
from urllib.parse import parse_qsl

from django.core.validators import slug_re

from apps.base.errors import Invalid
from apps.workspaces.access import no_such_workspace
from apps.workspaces.models import GLOBAL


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

    def page(self, *filters: str) -> dict[str, str]:
        """A list's query. As `cursor`, the URL in `next` will do, and brings its filters along."""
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
