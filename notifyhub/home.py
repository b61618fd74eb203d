"""The folder where an installation keeps its files. The command line reads it without loading Django."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

from apps.base.errors import Invalid


def home() -> Path:
    return Path(os.environ.get("NOTIFYHUB_HOME") or platformdirs.user_data_dir("notifyhub")).expanduser()


def socket_path() -> Path:
    return home() / "notifyhub.sock"


def generated_secret(name: str) -> str:
    """The secret kept in the file `name`, made on first use and readable by its owner alone."""
    path = home() / name
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(secrets.token_urlsafe(48))
            draft.flush()
            os.fsync(draft.fileno())
            # Linking is atomic and fails if the file exists, so processes that start together get one secret.
            with suppress(FileExistsError):
                os.link(draft.name, path)
    return path.read_text().strip()


def make_home() -> Path:
    try:
        home().mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Invalid(f"NOTIFYHUB_HOME must be a folder that you can write to: {error}") from None
    if not os.access(home(), os.W_OK):
        raise Invalid(f"NOTIFYHUB_HOME must be a folder that you can write to, and {home()} is not.")
    return home()


def note_served_address(url: str) -> None:
    """Store the server's address, for the workers and commands that share this home."""
    draft = home() / f"address.{os.getpid()}"
    try:
        draft.write_text(url)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise Invalid(f"Cannot write to {home()}: {error.strerror}.") from None
    draft.replace(home() / "address")


def served_address() -> str:
    try:
        return (home() / "address").read_text().strip()
    except FileNotFoundError:
        return "http://127.0.0.1:8000"
