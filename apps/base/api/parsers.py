from collections.abc import Mapping
from typing import IO, Any

from rest_framework.parsers import BaseParser

from apps.base import documents
from apps.base.errors import Invalid

_LARGEST_NUMBER = 2**63 - 1


class JSONParser(BaseParser):
    """JSON of bounded size and depth. A value that a database could not store is refused by its field."""

    media_type = "application/json"

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        body = stream.read(documents.REQUEST_BYTES + 1)
        documents.check_size(len(body))
        document = documents.parse(body)
        _check(document, ())
        return document


def _check(value: object, path: tuple[object, ...]) -> None:
    if isinstance(value, dict | list):
        if len(path) >= documents.NESTING:
            raise documents.too_deep()
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            if detail := _fault_in(key) or _fault_in(child):
                raise Invalid(detail, attr=documents.dotted((*path, key)))
            _check(child, (*path, key))


def _fault_in(value: object) -> str | None:
    if isinstance(value, str) and documents.UNSTORABLE.search(value):
        return "This holds NUL or a lone surrogate, which cannot be stored. Take it out."
    # Written so that NaN, which compares with nothing, is caught too.
    if isinstance(value, int | float) and not abs(value) <= _LARGEST_NUMBER:
        return "This number is too large, or is NaN. Send a smaller one."
    return None
