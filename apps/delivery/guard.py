"""The guard against server-side request forgery: HTTP to a URL that a user gave goes through `Outbound`.

It connects only to public addresses and to the networks in NOTIFYHUB_ALLOW_NETWORKS.
"""

import errno
import re
import socket
import time
from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Any, Self
from urllib.parse import quote, urlsplit

import aiohttp
from aiohttp.abc import AbstractResolver
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from yarl import URL

MAX_BYTES_READ = 16 * 1024
# Many servers hang up after 5 idle seconds, and a request that races with that is lost.
KEEP_ALIVE_SECONDS = 4
# A push to thousands of hosts would otherwise leave an idle socket open to each.
MOST_HOSTS_KEPT_ALIVE = 64

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Tunnels (Teredo, 6to4 and its relays) and reserved blocks, which some versions of Python call global.
_SPECIAL = [
    ip_network(block) for block in ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "2002::/16", "3fff::/20")
]
_LONE_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")


class AddressRefused(OSError):
    """An `OSError`, so that aiohttp goes on to the host's other addresses."""

    def __init__(self) -> None:
        super().__init__(
            errno.EACCES,
            "The receiver's address is not public. An operator can allow it by listing its network in "
            "NOTIFYHUB_ALLOW_NETWORKS, such as 127.0.0.0/8 or 10.1.0.0/16.",
        )


def allowed_networks() -> list[IPv4Network | IPv6Network]:
    entries = filter(None, map(str.strip, settings.NOTIFYHUB_ALLOW_NETWORKS))
    try:
        return [ip_network(entry, strict=False) for entry in entries]
    except ValueError as error:
        advice = "List networks such as 127.0.0.0/8,10.1.0.0/16."
        raise ImproperlyConfigured(f"NOTIFYHUB_ALLOW_NETWORKS: {error}. {advice}") from None


def may_dial(host: str) -> bool:
    """Whether the IP address `host` is public, or in a network that the operator has listed."""
    address = _destination(ip_address(host))
    return _is_public(address) or any(address in network for network in allowed_networks())


def _destination(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """Where the packets end up: some IPv6 addresses only wrap an IPv4 one."""
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        return IPv4Address(address.packed[-4:])
    return address


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    unicast = address in _GLOBAL_UNICAST if address.version == 6 else not address.is_multicast
    return unicast and address.is_global and not any(address in block for block in _SPECIAL)


def _guarded_socket(candidate: aiohttp.AddrInfoType) -> socket.socket:
    """Every connection starts here, after any lookup, so the address checked is the address dialled."""
    family, kind, protocol, _, address = candidate
    if not may_dial(address[0]):
        raise AddressRefused
    return socket.socket(family, kind, protocol)


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: Mapping[str, str]
    # At most `MAX_BYTES_READ` of the body.
    text: str


class Outbound:
    """Guarded HTTP connections that are kept alive. Enter one per event loop."""

    def __init__(self, resolver: AbstractResolver | None = None) -> None:
        self._resolver = resolver
        # When each host whose connections are kept alive was last used.
        self._kept_alive: dict[str, float] = {}

    async def __aenter__(self) -> Self:
        self._keeping = self._new_session(keepalive_timeout=KEEP_ALIVE_SECONDS)
        self._closing = self._new_session(force_close=True)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._keeping.close()
        await self._closing.close()

    async def post(self, url: str, body: bytes, headers: Mapping[str, str]) -> Response:
        """Raises `AddressRefused` or aiohttp's errors. The caller bounds the time."""
        async with await self.open("POST", url, body, headers) as response:
            return Response(response.status, response.headers, await _start_of(response.content))

    async def open(
        self, method: str, url: str, body: bytes, headers: Mapping[str, str]
    ) -> aiohttp.ClientResponse:
        """As `post`, with the body left unread: the caller also bounds the bytes, and releases it."""
        session = self._session_for(url)
        try:
            return await session.request(
                method, as_written(url), data=body, headers=headers, allow_redirects=False
            )
        except aiohttp.ClientConnectorError as error:
            if isinstance(error.os_error, AddressRefused):
                raise error.os_error from None
            raise

    def _session_for(self, url: str) -> aiohttp.ClientSession:
        host, now = url.partition("://")[2].partition("/")[0], time.monotonic()
        if host not in self._kept_alive:
            # aiohttp closes idle connections once in each keep-alive period, so one can last two periods.
            since = now - 2 * KEEP_ALIVE_SECONDS
            self._kept_alive = {other: used for other, used in self._kept_alive.items() if used > since}
            if len(self._kept_alive) >= MOST_HOSTS_KEPT_ALIVE:
                return self._closing
        self._kept_alive[host] = now
        return self._keeping

    def _new_session(self, **keep_alive: Any) -> aiohttp.ClientSession:
        connector = aiohttp.TCPConnector(
            socket_factory=_guarded_socket,
            resolver=self._resolver,
            # Each lane limits its own sends. One limit for all would let a dead receiver use it up.
            limit=0,
            **keep_alive,
        )
        return aiohttp.ClientSession(
            connector=connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": "notifyhub", "Accept-Encoding": "identity"},
            auto_decompress=False,
            trust_env=False,
            timeout=aiohttp.ClientTimeout(),
        )


def as_written(url: str) -> URL:
    """Keep the path and query byte for byte, and encode only what a URL may not hold.

    yarl would turn %2f into a slash, which breaks a URL that carries a signature of itself.
    """
    parsed, parts = URL(url), urlsplit(url)
    target = f"{parts.path}?{parts.query}" if parts.query else parts.path
    target = quote(_LONE_PERCENT.sub("%25", target), safe="%/?:@!$&'()*+,;=")
    return URL(f"{parsed.scheme}://{parsed.raw_authority}{target}", encoded=True)


async def _start_of(stream: aiohttp.StreamReader) -> str:
    start = b""
    while chunk := await stream.read(MAX_BYTES_READ - len(start)):
        start += chunk
    return start.decode(errors="replace")
