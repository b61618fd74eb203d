"""A real installation, run as processes. Tests and benchmarks share it."""

import atexit
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import closing, contextmanager, suppress
from functools import cache
from http.client import HTTPConnection, HTTPMessage
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import psutil
import psycopg
import pytest

from tests.support.migrated import copy_migrated_database
from tests.support.receivers import free_port

CHECKOUT = Path(__file__).resolve().parents[2]
OWN_VARIABLES = ("NOTIFYHUB_", "DJANGO_", "EMAIL_", "SECRET_KEY", "DATABASE_URL", "REDIS_URL")


class Answer(NamedTuple):
    status_code: int
    headers: HTTPMessage
    content: bytes

    def json(self):
        return json.loads(self.content)


def ask(connection, method, path, body=None, headers=None):
    with closing(connection):
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())


def eventually(condition, seconds=60):
    """The first true value that `condition` gives."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still false after {seconds} s: {condition}"
        time.sleep(0.05)
    return value


class Installation:
    """`notifyhub serve` in a home of its own, with the workspace `acme` and its owner's `key`.

    With `DATABASE_URL` it gets a fresh PostgreSQL database, and with `REDIS_URL`, `workers` workers.
    `env` adds variables (an empty one counts as unset), `command` names another `notifyhub`
    executable, and `serve_options` go to `serve`. As a context manager it starts, and cleans up.
    """

    workspace = "acme"
    email = "ada@example.com"
    password = "correct horse battery"

    def __init__(self, env=None, workers=1, command=None, serve_options=()):
        self.home = Path(tempfile.mkdtemp(prefix="notifyhub-"))
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.key = None
        self.workers = workers
        self.serve_options = serve_options
        self.processes = []
        self.command = _as_arguments(command or [sys.executable, "-m", "notifyhub"])
        self.env = {
            **{name: value for name, value in os.environ.items() if not name.startswith(OWN_VARIABLES)},
            **({} if command else {"PYTHONPATH": str(CHECKOUT)}),
            # Compiling every library again would be most of each process's start.
            "PYTHONDONTWRITEBYTECODE": "",
            "NOTIFYHUB_HOME": str(self.home),
            "NOTIFYHUB_ALLOW_NETWORKS": "127.0.0.0/8",
            "REDIS_URL": os.environ.get("REDIS_URL", ""),
            **(env or {}),
        }
        self._is_ordinary = not command and not {"DATABASE_URL", "SECRET_KEY"} & set(env or ())
        self.database = None
        if "DATABASE_URL" not in self.env and os.environ.get("DATABASE_URL"):
            self.database = f"notifyhub_{uuid.uuid4().hex}"
            self.on_database_server(f"CREATE DATABASE {self.database}")
            self.env["DATABASE_URL"] = _database_url(self.database)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    def start(self, bootstrap=True):
        """Start every process and wait until it serves. After `stop` or `kill`, this is a restart."""
        if bootstrap and not self.key and self._is_ordinary:
            self._copy(_bootstrapped())
        self.spawn("serve", "--port", self.port, *self.serve_options)
        for _ in range(self.workers if self.env["REDIS_URL"] else 0):
            self.spawn("worker")
        if bootstrap and not self.key:
            self.bootstrap()
        eventually(self._is_up, seconds=120)
        return self

    def add_tables(self):
        """On SQLite, copy in a migrated database, which saves the first start many seconds."""
        if not self.database:
            copy_migrated_database(self.home / "notifyhub.sqlite3")

    def bootstrap(self):
        options = ("--email", self.email, "--workspace", self.workspace, "--password", self.password)
        self.key = json.loads(self.run("bootstrap", *options, "-o", "json").stdout)["key"]

    def stop(self):
        """Send SIGTERM, and wait for every process to end."""
        for process in self.processes:
            process.terminate()
        for process in self.processes:
            process.wait(60)
        self.processes = []

    def kill(self):
        """Send SIGKILL to every process."""
        for pid in self.pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for process in self.processes:
            process.wait()
        self.processes = []

    @contextmanager
    def paused(self):
        """Every process stands still, by SIGSTOP."""
        pids = self.pids
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            for pid in pids:
                os.kill(pid, signal.SIGCONT)

    def close(self):
        """End every process, and delete the home and the database."""
        self.kill()
        shutil.rmtree(self.home, ignore_errors=True)
        if self.database:
            self.on_database_server(f"DROP DATABASE IF EXISTS {self.database} WITH (FORCE)")

    def run(self, *args, check=True, env=None, stdin=None):
        """Run a command to its end, and give its `returncode`, `stdout` and `stderr`."""
        done = subprocess.run(
            [*self.command, *map(str, args)],
            env={**self.env, **(env or {})},
            cwd=self.home,
            input=stdin or "",
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    def spawn(self, *args):
        """Start a command in the background. What it prints goes to `log`."""
        with (self.home / "log").open("a") as log:
            process = subprocess.Popen(
                [*self.command, *map(str, args)],
                env=self.env,
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.processes.append(process)
        return process

    def api(self, method, path, body=None):
        """Call the API with the owner's key. A path without a leading slash is under the workspace."""
        path = path if path.startswith("/") else f"/api/workspaces/{self.workspace}/{path}"
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        return self.request(method, path, None if body is None else json.dumps(body), headers)

    def request(self, method, path, body=None, headers=None):
        return ask(HTTPConnection("127.0.0.1", self.port, timeout=60), method, path, body, headers)

    @property
    def pids(self):
        parents = [psutil.Process(process.pid) for process in self.processes if process.poll() is None]
        return [each.pid for parent in parents for each in (parent, *parent.children(recursive=True))]

    @property
    def log(self):
        return (self.home / "log").read_text()

    @staticmethod
    def on_database_server(statement, *parameters):
        with psycopg.connect(_database_url("postgres"), autocommit=True) as connection:
            connection.execute(statement, parameters or None)

    def _copy(self, other):
        self.key = other.key
        shutil.copytree(other.home, self.home, dirs_exist_ok=True)
        if self.database:
            self.on_database_server(f"DROP DATABASE {self.database} WITH (FORCE)")
            self.on_database_server(f"CREATE DATABASE {self.database} TEMPLATE {other.database}")

    def _is_up(self):
        assert all(process.poll() is None for process in self.processes), self.log
        with suppress(OSError):
            return self.request("GET", "/healthz").status_code == 200
        return False


@cache
def _bootstrapped():
    """An installation that is never started.

    Copying it is much quicker than migrating and bootstrapping anew.
    """
    original = Installation()
    atexit.register(original.close)
    original.add_tables()
    original.bootstrap()
    return original


def _as_arguments(command):
    return [str(command)] if isinstance(command, str | Path) else [*map(str, command)]


def _database_url(name):
    return urlsplit(os.environ["DATABASE_URL"])._replace(path=f"/{name}").geturl()


@pytest.fixture
def installation():
    with Installation() as running:
        yield running
