"""The example connector, served on loopback while the demo is made."""

import runpy
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import uvicorn
from django.conf import settings

from notifyhub.demo.receiver import HOST


@dataclass(frozen=True, slots=True)
class Crm:
    url: str
    outbox_uri: str
    outbox: Any


@contextmanager
def example_connector() -> Iterator[Crm]:
    example = runpy.run_path(str(settings.ASSETS / "examples" / "connector.py"))
    outbox = example["Outbox"]()
    app = example["build"](outbox).streamable_http_app()
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, log_level="warning"))
    with socket.create_server((HOST, 0)) as listener:
        url = f"http://{HOST}:{listener.getsockname()[1]}/mcp"
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield Crm(url, example["OUTBOX"], outbox)
        finally:
            server.should_exit = True
            thread.join()
