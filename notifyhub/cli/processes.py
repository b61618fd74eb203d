"""The commands that keep running: `serve` and `worker`."""

import logging
import os
import socket
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from apps.base.errors import Invalid
from notifyhub import logs
from notifyhub.cli.database import database
from notifyhub.home import make_home, note_served_address, socket_path
from notifyhub.server import listeners


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on; 0.0.0.0 for all.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 takes a free one.")] = 8000,
    path: Annotated[
        Path | None,
        typer.Option("--socket", help="The Unix socket. Default: notifyhub.sock in NOTIFYHUB_HOME."),
    ] = None,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Web processes. Several need REDIS_URL.")] = 1,
) -> None:
    """Migrate the database and serve. Without REDIS_URL, this one process also delivers.

    Example: notifyhub serve --host 0.0.0.0 --port 8080
    """
    logs.take_over_standard_error()
    if workers > 1:
        _require_redis("--workers")
    make_home()
    with ExitStack() as stack:
        tcp = stack.enter_context(listeners.tcp_listener(host, port))
        unix = [stack.enter_context(listeners.unix_listener(each)) for each in _socket_paths(path)]
        if path and path.resolve() != socket_path().resolve():
            stack.enter_context(listeners.announced(path))
        _note_address(listeners.url_of(tcp))
        with database():
            _check_settings()
            _print_how_to_start(tcp)
        from notifyhub.server import processes

        processes.serve([tcp, *unix], workers)


def worker(
    concurrency: Annotated[
        int, typer.Option(min=2, max=256, help="Threads that answer wake-ups. Sends do not need one each.")
    ] = 4,
) -> None:
    """Deliver for a server that has REDIS_URL. Any number may run.

    Example: REDIS_URL=redis://localhost:6379/0 notifyhub worker
    """
    logs.take_over_standard_error()
    _require_redis("A separate worker")
    with database():
        _check_settings()
    from notifyhub.server import processes

    typer.echo("The worker is running.")
    processes.work(concurrency)


def _require_redis(subject: str) -> None:
    if not os.environ.get("REDIS_URL", "").strip():
        raise Invalid(
            f"{subject} needs REDIS_URL. Without it, `notifyhub serve` does everything in one process."
        )


def _socket_paths(chosen: Path | None) -> list[Path]:
    if chosen or listeners.fits_a_socket(socket_path()):
        return [chosen or socket_path()]
    logs.say(
        logging.WARNING, "NOTIFYHUB_HOME is too long a path for a Unix socket. To have one, give --socket."
    )
    return []


def _note_address(url: str) -> None:
    note_served_address(url)
    if not os.environ.get("NOTIFYHUB_URL", "").strip():
        os.environ["NOTIFYHUB_URL"] = url


def _check_settings() -> None:
    from django.conf import settings

    from apps.base.encryption import check_secrets
    from notifyhub import environment

    check_secrets()
    for doubt in environment.doubts(settings.DEFAULT_FROM_EMAIL):
        logs.say(logging.WARNING, doubt)


def _print_how_to_start(tcp: socket.socket) -> None:
    from django.conf import settings

    from apps.workspaces.bootstrap import first_owner_link

    if link := first_owner_link():
        typer.echo(f"Open this link to make your account and a workspace. It works once.\n\n  {link}\n")
    else:
        typer.echo(f"Open {settings.NOTIFYHUB_URL} to sign in.")
    typer.echo(
        f"notifyhub is listening on {listeners.url_of(tcp)}. Its API: {settings.NOTIFYHUB_URL}/api/docs"
    )
    if settings.REDIS_URL:
        typer.echo("With REDIS_URL, sending is done by `notifyhub worker`. Run at least one.")
