import random
import socket
from collections.abc import Iterator
from contextlib import suppress

# Below those that the kernel hands out, so that no other socket is given one while its server is down.
_PORTS = range(20_000, 32_768)


def _free_ports() -> Iterator[int]:
    for port in random.sample(_PORTS, len(_PORTS)):
        with suppress(OSError):
            socket.create_server(("127.0.0.1", port)).close()
            yield port


lasting_port = _free_ports().__next__
