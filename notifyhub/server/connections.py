"""What one client may cost before its request reaches the application.

uvicorn keeps headers of any size, and waits for ever for a client that has stopped. No key has been checked
by then, so these limits are set on the connection. The limits of a request's body are in `gateway.py`.
"""

import asyncio
from dataclasses import asdict

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from apps.base.documents import as_bytes
from apps.base.errors import Refusal
from notifyhub.server.gateway import Unfinished

# The head is a request's first line and its headers.
HEAD_BYTES = 64 * 1024
HEAD_SECONDS = 20
UNREAD_ANSWER_SECONDS = 60
PIPELINED_REQUESTS = 100


class HeadTooLarge(Refusal):
    status = 431
    code = "headers_too_large"


class Connection(HttpToolsProtocol):
    # This counts from the last piece of body, so that the limit also covers the trailers of a chunked body.
    _head_bytes = 0
    _head_begun = False
    _refused = False
    _head_timer: asyncio.TimerHandle | None = None
    _answer_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_head()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_expecting_head()
        self._stop_watching_answer()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        # The parser buffers a header until it ends and tells us nothing meanwhile. So it is fed only as many
        # bytes as the head may still have.
        while data and not (self._refused or self.transport.is_closing()):
            room = HEAD_BYTES - self._head_bytes
            data = self._parse(data[:room]) + data[room:]
            if len(self.pipeline) > PIPELINED_REQUESTS:
                self.transport.abort()
            elif self._head_bytes >= HEAD_BYTES:
                self._refuse(HeadTooLarge("A request's URL and headers hold at most 64 KiB. Send less."))
        if not self._is_answering():
            self._expect_head()

    def on_message_begin(self) -> None:
        self._head_begun = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes, self._head_begun = 0, False
        self._stop_expecting_head()
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._watch_answer()

    def resume_writing(self) -> None:
        self._stop_watching_answer()
        super().resume_writing()

    def _parse(self, data: bytes) -> bytes:
        """Feed the parser. After a declined upgrade, this returns the bytes that must be parsed again."""
        self._head_bytes += len(data)
        try:
            self.parser.feed_data(data)
        except HttpParserUpgrade as upgrade:
            # The parser takes CONNECT for an upgrade too.
            if b"upgrade" in dict(self.headers):
                return self._decline_upgrade() + data[upgrade.args[0] :]
            self.send_400_response("This server is no proxy.")
        except HttpParserError:
            self.send_400_response("This is not a valid HTTP request.")
        return b""

    def _decline_upgrade(self) -> bytes:
        """Start the request over, and give its head without the `Upgrade` header.

        Java's HTTP client offers to upgrade to HTTP/2 by default. The parser skips the body of such a
        request, so an event would arrive without its data.
        """
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        headers = [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = HttpRequestParser(self)
        return b"\r\n".join([b"%s %s HTTP/%s" % (method, self.url, version), *headers, b"", b""])

    def _is_answering(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _expect_head(self) -> None:
        """Further bytes do not restart the timer, or a slow trickle would keep the connection for ever."""
        if self._head_timer is None:
            self._head_timer = self.loop.call_later(HEAD_SECONDS, self._head_is_late)

    def _stop_expecting_head(self) -> None:
        if self._head_timer is not None:
            self._head_timer.cancel()
            self._head_timer = None

    def _head_is_late(self) -> None:
        if self._head_begun and not (self._refused or self.transport.is_closing()):
            self._refuse(Unfinished(f"The request's headers took over {HEAD_SECONDS} s. Send it again."))
        self.transport.close()

    def _refuse(self, refusal: Refusal) -> None:
        """Answer, and ignore further input. Closing while the client sends would lose the answer."""
        self._refused = True
        if self._is_answering():
            self.transport.abort()
            return
        body = as_bytes({"errors": [asdict(refusal.problem)]})
        headers = b"content-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n" % len(body)
        self.transport.write(STATUS_LINE[refusal.status] + headers + b"\r\n" + body)
        self.transport.write_eof()

    def _watch_answer(self, unsent_before: int | None = None) -> None:
        """Drop a client that has stopped reading, since it holds a thread. A slow reader may go on."""
        unsent = self.transport.get_write_buffer_size()
        if unsent == unsent_before:
            self.transport.abort()
        else:
            self._answer_timer = self.loop.call_later(UNREAD_ANSWER_SECONDS, self._watch_answer, unsent)

    def _stop_watching_answer(self) -> None:
        if self._answer_timer is not None:
            self._answer_timer.cancel()
            self._answer_timer = None
