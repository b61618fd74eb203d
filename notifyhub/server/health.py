"""The health checks that a supervisor and a load balancer ask for, and the page shown during an outage."""

import sys
from dataclasses import asdict

from a2wsgi.asgi_typing import Receive, Scope, Send
from django.db import Error, connection, transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.views import defaults
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe

from apps.base import sql
from apps.base.api.errors import RETRY_AFTER_SECONDS
from apps.base.database import OUTAGES
from apps.base.errors import Problem
from apps.worker.wakeups import broker_answers
from apps.workspaces.models import Workspace
from notifyhub.server.gateway import answer

# How long /readyz waits for SQLite's write lock. That is longer than notifyhub's own writers hold it, and
# shorter than the timeout of the Docker image's health check.
LOCK_SECONDS = 5
NO_DATABASE = Problem("unavailable", "The database does not answer, or takes no writes. Try again shortly.")


async def healthz(scope: Scope, receive: Receive, send: Send) -> None:
    """The process is alive. This needs no thread, so that a busy server is not taken for a dead one."""
    await answer(send, 200, {"status": "ok"})


@csrf_exempt
@require_safe
def readyz(request: HttpRequest) -> JsonResponse:
    """Events can be accepted. That takes the database, but not the broker."""
    if not _database_takes_writes():
        return JsonResponse({"errors": [asdict(NO_DATABASE)]}, status=503, headers={"Retry-After": "5"})
    if broker_answers():
        return JsonResponse({"status": "ok", "database": "ok", "broker": "ok"})
    return JsonResponse({"status": "degraded", "database": "ok", "broker": "down"})


def _database_takes_writes() -> bool:
    """A read is not proof enough: it also works while SQLite is locked, and on a PostgreSQL standby."""
    try:
        Workspace.objects.exists()
        if connection.vendor == "postgresql":
            return bool(sql.run("SHOW transaction_read_only")[0][0] == "off")
        _try_the_write_lock()
    except Error:
        return False
    return True


def _try_the_write_lock() -> None:
    """A transaction takes SQLite's write lock as it begins."""
    ((usual,),) = sql.run("PRAGMA busy_timeout")
    sql.run(f"PRAGMA busy_timeout = {LOCK_SECONDS * 1000}")
    try:
        with transaction.atomic():
            pass
    finally:
        sql.run(f"PRAGMA busy_timeout = {usual}")


def server_error(request: HttpRequest) -> HttpResponse:
    """Answer a page's request with 503 if the database is out of reach or its disk is full.

    Django calls this while it handles the error, whether a view or a middleware raised it. The API has its
    own answer.
    """
    if not isinstance(sys.exception(), OUTAGES):
        return defaults.server_error(request)
    return HttpResponse(
        render_to_string("503.html"), status=503, headers={"Retry-After": RETRY_AFTER_SECONDS}
    )
