import codecs
from collections.abc import Mapping
from typing import IO, Any

import orjson
from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from rest_framework.parsers import BaseParser

from apps.base.errors import Invalid

MAX_DEPTH = 32


class JSONParser(BaseParser):
    """JSON of bounded size and depth, without `NaN` or lone surrogates, which no database stores."""

    media_type = "application/json"

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        body = stream.read(settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1)
        if len(body) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            raise RequestDataTooBig
        try:
            document = orjson.loads(body.removeprefix(codecs.BOM_UTF8))
        except orjson.JSONDecodeError as error:
            detail = f"Send valid JSON in UTF-8, nested {MAX_DEPTH} levels at most: {error}."
            raise Invalid(detail, code="parse_error") from None
        _check_depth(document)
        return document


def _check_depth(document: Any) -> None:
    level = [document]
    for _ in range(MAX_DEPTH):
        containers = (one for one in level if isinstance(one, dict | list))
        level = [child for one in containers for child in (one.values() if isinstance(one, dict) else one)]
    if any(isinstance(one, dict | list) for one in level):
        raise Invalid(f"JSON may be nested {MAX_DEPTH} levels at most. Flatten it.", code="too_deep")
