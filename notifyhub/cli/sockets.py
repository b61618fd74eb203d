"""How clients find the Unix socket of this home's server, wherever `serve --socket` put it."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from notifyhub.home import home, socket_path


@contextmanager
def announced(path: Path) -> Iterator[None]:
    """Point this home's clients at `path` meanwhile."""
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
