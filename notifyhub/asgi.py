"""The web application: a few plain ASGI routes, and Django for everything else."""

from typing import Any

from a2wsgi.asgi_typing import ASGIApp, Receive, Send
from django.conf import settings
from django.contrib.staticfiles import finders
from django.core.handlers.wsgi import WSGIHandler
from servestatic import ServeStatic

from apps.base.outages import end_abandoned_transactions
from notifyhub.gateway import Gateway
from notifyhub.logs import take_over_standard_error
from notifyhub.startup import calm_the_collector, load_django

take_over_standard_error()  # Each of several web processes starts afresh.
load_django()
end_abandoned_transactions()

from notifyhub.fast_intake import GroupCommit  # noqa: E402
from notifyhub.health import healthz  # noqa: E402
from notifyhub.lifespan import lifespan  # noqa: E402
from notifyhub.live import live  # noqa: E402
from notifyhub.mcp.endpoint import Endpoint  # noqa: E402


def _with_static_files(handler: WSGIHandler) -> ServeStatic:
    """Serve static files from where they are installed, so that nothing has to be collected."""
    static = ServeStatic(handler, allow_unsafe_symlinks=True)  # Some installers link a package's files.
    folders = [storage.location for finder in finders.get_finders() for storage in finder.storages.values()]  # type: ignore[attr-defined]
    for folder in reversed(folders):  # As in Django, the first folder wins.
        static.add_files(folder, prefix=settings.STATIC_URL)
    return static


_django = Gateway(_with_static_files(WSGIHandler()), shortcut=GroupCommit())

# What must not hold or wait for one of Django's threads, such as a stream, goes here.
ROUTES: dict[str, ASGIApp] = {
    "/healthz": healthz,
    "/live": live,
    "/mcp": Endpoint(_django),
}
calm_the_collector()


async def application(scope: Any, receive: Receive, send: Send) -> None:
    handler = lifespan if scope["type"] == "lifespan" else ROUTES.get(scope["path"], _django)
    await handler(scope, receive, send)
