"""Reading a request's body within the limit, whatever type it claims."""

from typing import Any

from rest_framework.parsers import BaseParser
from rest_framework.request import Request

from apps.base.errors import Invalid
from apps.dispatch.intake import limits


class LeaveUnread(BaseParser):
    """The CSRF check asks for a parsed body. This answers it and keeps the bytes for `read_body`."""

    media_type = "*/*"

    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> dict[str, Any]:
        return {}


def read_body(request: Request) -> bytes:
    if request.META.get("HTTP_CONTENT_ENCODING", "identity").lower() != "identity":
        raise Invalid("A compressed body is not read. Send it without Content-Encoding.")
    if request.stream is None:
        return b""
    # The server gives a chunked body its length too.
    limits.check_request_bytes(int(request.META["CONTENT_LENGTH"]))
    return request.stream.read()
