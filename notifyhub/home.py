"""The folder where an installation keeps its files. The command line reads it without loading Django."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs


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
            # A link appears whole or not at all, so processes that start together agree on one secret.
            with suppress(FileExistsError):
                os.link(draft.name, path)
    return path.read_text().strip()
