"""Generated requests hold generated URLs. None of them may be dialled, or even looked up."""

import socket

import uvloop


def seal(monkeypatch, allowed):
    """Refuse every lookup and connection but those of the `allowed` (host, port). Gives what was refused."""
    refused = []

    def guard(owner, name, address_in):
        real = getattr(owner, name)

        def guarded(*args, **options):
            if (address := address_in(*args, **options)) not in allowed:
                refused.append(address)
                raise PermissionError(f"This test may not reach {address}.")
            return real(*args, **options)

        monkeypatch.setattr(owner, name, guarded)

    guard(socket, "getaddrinfo", lambda host, port, *_, **__: (host, port))
    for lookup in ("gethostbyname", "gethostbyname_ex", "gethostbyaddr", "getnameinfo"):
        guard(socket, lookup, lambda host, *_: host)
    for dial in ("connect", "connect_ex", "sendto"):
        guard(socket.socket, dial, lambda *args: args[-1])
    # The courier's loop has sockets of its own, which Python never sees.
    guard(uvloop, "run", lambda *_, **__: "uvloop")
    return refused
