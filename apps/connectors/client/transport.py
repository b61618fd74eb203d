"""Carries the SDK's HTTP requests over the guard's connections, which all sessions of a loop share."""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from http import HTTPStatus

import aiohttp
import httpx2
from django.core.exceptions import ImproperlyConfigured

from apps.base.encryption import why_unreadable
from apps.connectors.client.errors import ConnectorError, ConnectorRefused
from apps.connectors.models import Connector
from apps.delivery.guard import AddressRefused, Outbound
from apps.delivery.transport.http import pause_asked, trouble_with

# The SDK is given this in place of the URL, and never sees the headers, so it cannot quote either.
STAND_IN_URL = "http://connector.invalid/"
MAX_MEGABYTES = 5
MAX_BYTES = MAX_MEGABYTES * 1024 * 1024
MAX_REQUESTS = 200

_SET_BY_THE_GUARD = {"host", "accept-encoding", "connection", "content-length", "user-agent"}


class GuardedTransport(httpx2.AsyncBaseTransport):
    """One session's requests. The SDK swallows or rewords errors, so the facts are kept here."""

    def __init__(self, connector: Connector, outbound: Outbound) -> None:
        self._connector = connector
        self._outbound = outbound
        self._requests = self._bytes = 0
        self.trouble: ConnectorError | None = None
        # Of the last POST that was answered.
        self.status: int | None = None
        self.pause_seconds: float | None = None

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.method == "GET" and "last-event-id" not in request.headers:
            # The stream for a server's own announcements, which a session this short has no use for.
            return httpx2.Response(HTTPStatus.METHOD_NOT_ALLOWED)
        with self.noting_trouble(request):
            response = await self._send(request)
        if request.method == "POST":
            self.status = response.status
            self.pause_seconds = pause_asked(response.headers.get("Retry-After", ""))
        return httpx2.Response(
            response.status, headers=response.raw_headers, stream=_Body(self, request, response)
        )

    async def _send(self, request: httpx2.Request) -> aiohttp.ClientResponse:
        if problem := why_unreadable(self._connector):
            raise ConnectorError(problem)
        self._requests += 1
        if self._requests > MAX_REQUESTS:
            raise ConnectorError(f"The connector had not finished its answer after {MAX_REQUESTS} requests.")
        headers = {name: value for name, value in request.headers.items() if name not in _SET_BY_THE_GUARD}
        stored = {name.lower(): value for name, value in self._connector.headers.items()}
        response = await self._outbound.open(
            request.method, self._connector.url, request.content, stored | headers
        )
        if objection := _objection_to(response):
            response.close()
            raise ConnectorError(objection)
        return response

    def count(self, chunk: bytes) -> bytes:
        self._bytes += len(chunk)
        if self._bytes > MAX_BYTES:
            raise ConnectorError(f"The connector sent more than {MAX_MEGABYTES} MB, so it was cut off.")
        return chunk

    @contextmanager
    def noting_trouble(self, request: httpx2.Request) -> Iterator[None]:
        try:
            yield
        except (ConnectorError, AddressRefused, ImproperlyConfigured, aiohttp.ClientError) as error:
            # Saying goodbye can fail too, which must not hide why the session failed.
            if request.method != "DELETE":
                self.trouble = _in_our_words(error)
            raise httpx2.TransportError("The request failed.") from None


class _Body(httpx2.AsyncByteStream):
    def __init__(
        self, transport: GuardedTransport, request: httpx2.Request, response: aiohttp.ClientResponse
    ) -> None:
        self._transport = transport
        self._request = request
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with self._transport.noting_trouble(self._request):
            async for chunk in self._response.content.iter_any():
                yield self._transport.count(chunk)

    async def aclose(self) -> None:
        self._response.release()


def _objection_to(response: aiohttp.ClientResponse) -> str | None:
    if HTTPStatus.MULTIPLE_CHOICES <= response.status < HTTPStatus.BAD_REQUEST:
        return (
            "The connector redirects, and redirects are not followed. Use the final URL; mind a last slash."
        )
    # httpx2 would unpack it, to any size.
    if any(coding.lower() != "identity" for coding in response.headers.getall("Content-Encoding", ())):
        return "The connector compressed its answer, though it was asked not to."
    return None


def _in_our_words(error: Exception) -> ConnectorError:
    match error:
        case ConnectorError():
            return error
        case AddressRefused():
            return ConnectorRefused(str(error.strerror))
        case aiohttp.ClientError():
            return ConnectorError(trouble_with(error), unreachable=True)
        case _:
            return ConnectorRefused(str(error))
