"""What a supervisor and a load balancer ask."""

from dataclasses import asdict

from a2wsgi.asgi_typing import Receive, Scope, Send
from django.db import Error
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe

from apps.base.errors import Problem
from apps.dispatch.jobs.broker import broker_answers
from apps.workspaces.models import Workspace
from notifyhub.gateway import answer

NO_DATABASE = Problem("unavailable", "The database does not answer. Try again shortly.")


async def healthz(scope: Scope, receive: Receive, send: Send) -> None:
    """The process is alive. This needs no thread, so that a busy server is not taken for a dead one."""
    await answer(send, 200, {"status": "ok"})


@csrf_exempt
@require_safe
def readyz(request: HttpRequest) -> JsonResponse:
    """Events can be accepted. That takes the database, but not the broker."""
    try:
        Workspace.objects.exists()
    except Error:
        return JsonResponse({"errors": [asdict(NO_DATABASE)]}, status=503, headers={"Retry-After": "5"})
    if broker_answers():
        return JsonResponse({"status": "ok", "database": "ok", "broker": "ok"})
    return JsonResponse({"status": "degraded", "database": "ok", "broker": "down"})
