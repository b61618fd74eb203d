"""Hands out ports that stay free while their server is down, so that it can be restarted on the same one."""

import random
import socket
from collections.abc import Iterator
from contextlib import suppress

# These are below the range from which the kernel picks ports, so no other socket is given one by chance.
_PORTS = range(20_000, 32_768)


def _free_ports() -> Iterator[int]:
    for port in random.sample(_PORTS, len(_PORTS)):
        with suppress(OSError):
            socket.create_server(("127.0.0.1", port)).close()
            yield port


lasting_port = _free_ports().__next__
