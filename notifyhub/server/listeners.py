"""The sockets that the server listens on, and how commands find its Unix socket."""

import errno
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from apps.base.errors import Conflict, Invalid
from notifyhub.home import home, socket_path

# Linux allows 107 bytes, and macOS 103.
MAX_SOCKET_PATH_BYTES = 103


def tcp_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Conflict(
                f"Port {port} is in use. Stop what uses it, or choose another with --port."
            ) from None
        raise Invalid(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Check --host and --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def fits_a_socket(path: Path) -> bool:
    return len(bytes(path)) <= MAX_SOCKET_PATH_BYTES


@contextmanager
def unix_listener(path: Path) -> Iterator[socket.socket]:
    if not fits_a_socket(path):
        raise Invalid(
            f"A socket's path may be {MAX_SOCKET_PATH_BYTES} bytes at most. Give a shorter --socket."
        )
    _clear_stale(path)
    with socket.socket(socket.AF_UNIX) as listener:
        _bind_for_owner_alone(listener, path)
        try:
            listener.listen(2048)
            yield listener
        finally:
            path.unlink(missing_ok=True)


def _clear_stale(path: Path) -> None:
    if not path.exists():
        return
    if not path.is_socket():
        raise Conflict(f"{path} exists and is no socket. Give another path with --socket.")
    with socket.socket(socket.AF_UNIX) as caller:
        caller.setblocking(False)
        if caller.connect_ex(str(path)) != errno.ECONNREFUSED:
            raise Conflict(f"Another server listens on {path}. Stop it, or give this one its own --socket.")
    path.unlink()


def _bind_for_owner_alone(listener: socket.socket, path: Path) -> None:
    # Whoever can connect acts as an operator. A chmod after the bind would leave the file open for a moment.
    previous = os.umask(0o177)
    try:
        listener.bind(str(path))
    except OSError as error:
        raise Invalid(
            f"Cannot listen on {path}: {error.strerror}. Give another path with --socket."
        ) from None
    finally:
        os.umask(previous)


@contextmanager
def announced(path: Path) -> Iterator[None]:
    """While the server runs, keep a link in its home to the socket that `serve --socket` has named."""
    target, draft = path.absolute(), home() / f"served-socket.{os.getpid()}"
    draft.unlink(missing_ok=True)
    draft.symlink_to(target)
    draft.replace(_pointer())
    try:
        yield
    finally:
        with suppress(OSError):
            if _pointer().readlink() == target:
                _pointer().unlink()


def served_socket() -> Path:
    """The announced socket if it answers, else the usual one."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as caller:
        target = _pointer().readlink()
        # After a crash, someone else could have put a socket at that path, as in /tmp.
        if target.stat().st_uid == _pointer().lstat().st_uid:
            caller.setblocking(False)
            caller.connect(str(target))
            return target
    return socket_path()


def _pointer() -> Path:
    return home() / "served-socket"
