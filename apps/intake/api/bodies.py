"""Reading a request's body within the limit, whatever type it claims."""

from typing import Any

from rest_framework.parsers import BaseParser
from rest_framework.request import Request

from apps.base import documents


class LeaveUnread(BaseParser):
    """The CSRF check asks for a parsed body. This answers it and keeps the bytes for `read_body`."""

    media_type = "*/*"

    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> dict[str, Any]:
        return {}


def read_body(request: Request) -> bytes:
    if request.stream is None:
        return b""
    # The server gives a chunked body its length too.
    documents.check_size(int(request.META["CONTENT_LENGTH"]))
    return request.stream.read()
