"""An empty SQLite database with every table, kept in `.cache/` because migrating takes many seconds."""

import fcntl
import hashlib
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from functools import cache
from importlib.metadata import version
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = CHECKOUT / ".cache" / "databases"

# Some rows are added after the migrations, such as the built-in presets. The hash in the file's name does not
# cover the code that adds them, so they could go stale and are deleted. Whoever uses a copy runs `migrate`,
# which then only adds them again.
MIGRATE_AND_EMPTY = """
import gc
from django.core.management import call_command
from django.db import connection
from notifyhub.server import startup

gc.disable()
startup.load_django()
connection.cursor().execute("PRAGMA synchronous=OFF")
startup.migrate()
call_command("flush", interactive=False, inhibit_post_migrate=True)
connection.close()
"""


def copy_migrated_database(target: Path | str) -> None:
    shutil.copyfile(_migrated_database(), target)


@cache
def _migrated_database() -> Path:
    path = CACHE / f"{_schema_hash()}.sqlite3"
    CACHE.mkdir(parents=True, exist_ok=True)
    # Test processes start together. One migrates, and the others wait for its file.
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            _migrate(path)
    return path


def _schema_hash() -> str:
    versions = (version("django"), version("django-axes"), sqlite3.sqlite_version)
    digest = hashlib.sha256(repr(versions).encode())
    for source in [Path(__file__), *sorted(CHECKOUT.glob("apps/*/migrations/*.py"))]:
        digest.update(str(source.relative_to(CHECKOUT)).encode() + source.read_bytes())
    return digest.hexdigest()[:16]


def _migrate(path: Path) -> None:
    with tempfile.TemporaryDirectory(dir=CACHE) as home:
        env = {**os.environ, "NOTIFYHUB_HOME": home, "DATABASE_URL": "", "REDIS_URL": ""}
        subprocess.run([sys.executable, "-c", MIGRATE_AND_EMPTY], env=env, cwd=CHECKOUT, check=True)
        Path(home, "notifyhub.sqlite3").rename(path)
