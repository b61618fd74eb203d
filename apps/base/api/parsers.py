"""How the API reads the JSON body of a settings request."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import IO, Any

from rest_framework.parsers import BaseParser

from apps.base import documents
from apps.base.errors import Invalid, TooLarge

# Checking a value in a serializer takes a hundred times as long as parsing it, so their number is limited.
MOST_VALUES = 200_000
_LARGEST_NUMBER = 2**63 - 1

Path = tuple[object, ...]


class JSONParser(BaseParser):
    """JSON of bounded size and depth. A value that a database could not store is refused by its field."""

    media_type = "application/json"

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        body = stream.read(documents.REQUEST_BYTES + 1)
        documents.check_size(len(body))
        document = documents.parse(body)
        _check(document)
        return document


def _check(document: object) -> None:
    values = _values_in(document, ())
    for path, value in islice(values, MOST_VALUES):
        if detail := _fault_in(path[-1]) or _fault_in(value):
            raise Invalid(detail, attr=documents.dotted(path))
    if next(values, None):
        raise TooLarge(f"A settings request holds at most {MOST_VALUES:,} values. Send fewer.")


def _values_in(value: object, path: Path) -> Iterator[tuple[Path, object]]:
    if isinstance(value, dict | list):
        if len(path) >= documents.NESTING:
            raise documents.too_deep()
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key), child
            yield from _values_in(child, (*path, key))


def _fault_in(value: object) -> str | None:
    if isinstance(value, str) and documents.UNSTORABLE.search(value):
        return "This holds NUL or a lone surrogate, which cannot be stored. Take it out."
    # Written so that NaN, which compares with nothing, is caught too.
    if isinstance(value, int | float) and not abs(value) <= _LARGEST_NUMBER:
        return "This number is too large, or is NaN. Send a smaller one."
    return None
