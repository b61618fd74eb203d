"""The webhooks and the mail server, which note every arrival."""

import asyncio
import random
import socket
import struct
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from email.parser import BytesHeaderParser
from time import monotonic
from typing import Any

from aiohttp import web

from faults.policies import TIMEOUT_SECONDS
from faults.record import Arrival, Kind, Target
from tests.support.receivers import Mailbox

# A receiver that answered at once would leave a kill few sends to catch under way.
USUAL_SECONDS, SLOW_SECONDS, SLOW_SHARE = 0.03, 0.6, 0.02


class Webhooks:
    """One path for each channel. A channel in `moods` misbehaves in that way."""

    def __init__(self, arrivals: list[Arrival]) -> None:
        self.url = ""
        self.moods: dict[str, Kind] = {}
        self._arrivals = arrivals

    async def handle(self, request: web.BaseRequest) -> web.Response:
        channel, body = request.path[1:], await request.json()
        mood, delivery_id, now = self.moods.get(channel), request.headers["webhook-id"], monotonic()
        # An automation's run holds several events.
        for item in body.get("items", [body]):
            place = f"{channel}:{item['route']}" if "route" in item else channel
            target = Target(item["id"], place, item["escalation"])
            self._arrivals.append(Arrival(target, delivery_id, now, taken=mood is None))
        return await _answer(request, mood)


async def _answer(request: web.BaseRequest, mood: Kind | None) -> web.Response:
    if mood is None:
        await asyncio.sleep(SLOW_SECONDS if random.random() < SLOW_SHARE else USUAL_SECONDS)
        return web.Response()
    if mood is Kind.THROTTLE:
        return web.Response(status=429, headers={"Retry-After": "1"})
    if mood is Kind.HANG:
        await asyncio.sleep(2 * TIMEOUT_SECONDS)
    if transport := request.transport:
        no_lingering = struct.pack("ii", 1, 0)
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_lingering)
        transport.abort()
    return web.Response(status=503)


@asynccontextmanager
async def webhooks(arrivals: list[Arrival]) -> AsyncIterator[Webhooks]:
    hooks = Webhooks(arrivals)
    server = web.Server(hooks.handle, access_log=None, handler_cancellation=True)
    runner = web.ServerRunner(server, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
        hooks.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        yield hooks
    finally:
        await runner.cleanup()


class MailServer(Mailbox):
    def __init__(self, arrivals: list[Arrival]) -> None:
        super().__init__()
        self._arrivals = arrivals

    async def handle_DATA(self, server: Any, session: Any, envelope: Any) -> str:  # noqa: N802
        headers = BytesHeaderParser().parsebytes(envelope.content)
        title = headers["Subject"].removeprefix("Escalation: ")
        target = Target(title, envelope.rcpt_tos[0], escalation=title != headers["Subject"])
        self._arrivals.append(Arrival(target, headers["Message-ID"], monotonic()))
        return "250 OK"
