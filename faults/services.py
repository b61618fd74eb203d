"""Runs a PostgreSQL and a Redis on loopback for this run alone, so that they can be stopped and crashed."""

import os
import pwd
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any

import redis

from faults.ports import lasting_port
from faults.process import Process

FAST, IMMEDIATE = signal.SIGINT, signal.SIGQUIT
_CLUSTER = ("--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-sync")
_LOGGING = ("--log-lock-waits=on", "--log-min-duration-statement=1s")


class Postgres(Process):
    """A new database cluster. It keeps PostgreSQL's default of flushing every commit to disk."""

    def __init__(self, folder: Path) -> None:
        port, data, programs = lasting_port(), folder / "postgres", _postgres_programs()
        self.url = f"postgres://postgres@127.0.0.1:{port}/postgres"
        data.mkdir()
        options = {"cwd": data, "env": {"LC_ALL": "C"}, **_unprivileged(data)}
        subprocess.run(
            [programs / "initdb", *_CLUSTER, data], check=True, stdout=subprocess.DEVNULL, **options
        )
        command = [programs / "postgres", "-D", data, "-h", "127.0.0.1", "-p", port, "-k", "", *_LOGGING]
        super().__init__(command, folder / "postgres.log", "is ready to accept connections", **options)

    def __exit__(self, *_: object) -> None:
        self.end(IMMEDIATE)  # SIGKILL would leave its children and its shared memory behind.


class Redis(Process):
    def __init__(self, folder: Path) -> None:
        port, self._socket = lasting_port(), folder / "redis.sock"
        self.url = f"redis://127.0.0.1:{port}/0"
        listening = ["--bind", "127.0.0.1", "--port", port, "--unixsocket", self._socket]
        command = ["redis-server", *listening, "--save", ""]
        super().__init__(command, folder / "redis.log", "eady to accept connections", cwd=folder)

    def flush(self) -> None:
        with redis.Redis(unix_socket_path=str(self._socket)) as client:
            client.flushall()


def missing_programs() -> list[str]:
    return [name for name in ("pg_config", "redis-server") if not shutil.which(name)]


def _postgres_programs() -> Path:
    return Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip())


def _unprivileged(data: Path) -> dict[str, Any]:
    """PostgreSQL refuses to run as root, so root hands the folder to `nobody` and runs it as that user."""
    if os.geteuid():
        return {}
    nobody = pwd.getpwnam("nobody")
    data.parent.chmod(0o711)
    os.chown(data, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
