"""Starts the installation under test: two web processes and two workers, with PostgreSQL and Redis."""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faults.ports import lasting_port
from faults.process import Process
from faults.services import Postgres, Redis
from tests.support.installation import Installation, eventually

# This is shorter than a long pause, so that a paused process may find its transaction ended when it goes on.
ABANDONED_AFTER = "7s"


@dataclass(frozen=True, slots=True)
class Cluster:
    postgres: Postgres
    redis: Redis
    # Its `api` calls the first web process.
    hub: Installation
    webs: list[Process]
    workers: list[Process]
    # The workspace's address at each web process.
    urls: list[str]

    def has_come_up(self) -> bool:
        return all(process.came_up and not process.has_ended for process in (*self.webs, *self.workers))

    async def supervise(self, broken_down: list[str]) -> None:
        """Restart any process that has ended, as systemd would.

        One that had come up and then ended by itself is added to `broken_down`. One that never came up is
        not, because a process that starts while the database is down is meant to exit.
        """
        while True:
            await asyncio.sleep(0.5)
            for process in (*self.webs, *self.workers):
                if process.has_ended:
                    if process.came_up and not process.was_ended:
                        broken_down.append(f"{process.name} ended by itself: {process.output[-300:]}")
                    process.start()


@contextmanager
def cluster(folder: Path, email_url: str, broken_lease: str | None) -> Iterator[Cluster]:
    with ExitStack() as stack:
        postgres, redis = stack.enter_context(Postgres(folder)), stack.enter_context(Redis(folder))
        eventually(lambda: postgres.is_up() and redis.is_up())
        env = {"DATABASE_URL": postgres.url, "REDIS_URL": redis.url, "EMAIL_URL": email_url}
        hub = stack.enter_context(closing(Installation(env)))
        hub.bootstrap()
        hub.env["PGOPTIONS"] = f"-c idle_in_transaction_session_timeout={ABANDONED_AFTER}"
        hub.port, _ = ports = lasting_port(), lasting_port()
        webs = [stack.enter_context(_web(hub, folder / f"web-{n}.log", port)) for n, port in enumerate(ports)]
        workers = [
            stack.enter_context(_worker(hub, folder / f"worker-{n}.log", broken_lease)) for n in (0, 1)
        ]
        eventually(lambda: all(process.is_up() for process in webs + workers), seconds=120)
        urls = [f"http://127.0.0.1:{port}/api/workspaces/{hub.workspace}" for port in ports]
        yield Cluster(postgres, redis, hub, webs, workers, urls)


def _web(hub: Installation, log: Path, port: int) -> Process:
    command = [*hub.command, "serve", "--port", port, "--socket", log.with_suffix(".sock")]
    return Process(command, log, "is listening on", **_options(hub))


def _worker(hub: Installation, log: Path, broken_lease: str | None) -> Process:
    program = [sys.executable, "-m", "faults.broken_lease", broken_lease] if broken_lease else hub.command
    return Process([*program, "worker"], log, "The worker is running", **_options(hub))


def _options(hub: Installation) -> dict[str, Any]:
    return {"env": hub.env, "cwd": hub.home}
