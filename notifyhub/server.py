"""The processes: a web server, a worker, or both in one."""

import signal
import socket
import threading
from contextlib import nullcontext

import uvicorn
from django.conf import settings
from django.db import connection
from django.urls import reverse
from uvicorn.supervisors import Multiprocess

from apps.base.outages import end_abandoned_transactions
from notifyhub import environment
from notifyhub.celery import working
from notifyhub.connections import Connection
from notifyhub.startup import calm_the_collector

SECONDS_FOR_OPEN_REQUESTS = 15


def serve(listeners: list[socket.socket], processes: int) -> None:
    """Serve until a signal comes. Without Redis, do the work here too."""
    config = web_config(processes)
    connection.close()
    if processes > 1:
        Multiprocess(config, sockets=listeners).run()
        return
    config.load()
    server = uvicorn.Server(config)
    # uvicorn raises the signal again when it has stopped, which by default would cut the sends short.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    with nullcontext() if settings.REDIS_URL else working():
        server.run(listeners)


def work(concurrency: int) -> None:
    """Work until a signal comes."""
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    connection.close()
    end_abandoned_transactions()
    # Messages hold links. The first of them would otherwise wait while every view is imported.
    reverse("home")
    calm_the_collector()
    with working(concurrency):
        while not stopping.wait(0.5):
            # The server of this home may start after its worker, or move to another port.
            settings.NOTIFYHUB_URL = environment.public_url()


def web_config(processes: int) -> uvicorn.Config:
    return uvicorn.Config(
        "notifyhub.asgi:application",
        workers=processes,
        interface="asgi3",
        http=Connection,
        lifespan="on",
        ws="none",
        log_config=None,
        # Paths hold the tokens of invitations and unsubscribe links.
        access_log=False,
        server_header=False,
        proxy_headers=settings.BEHIND_TLS_PROXY,
        timeout_graceful_shutdown=SECONDS_FOR_OPEN_REQUESTS,
        # Longer than a proxy's usual minute, so that it never reuses a connection that is being closed.
        timeout_keep_alive=75,
        timeout_worker_healthcheck=30,
    )
