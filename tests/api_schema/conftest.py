from collections import Counter
from contextlib import ExitStack

import pytest
from django.core.signals import request_finished, request_started
from django.db import close_old_connections, connection
from django.test import override_settings

from tests.api_schema.sealing import seal
from tests.api_schema.world import World
from tests.support.mcp_servers import McpServer
from tests.support.receivers import Receiver

_statuses = Counter()


@pytest.fixture(scope="package")
def world(django_db_setup, django_db_blocker):
    """Stays in the database, so this folder runs by itself."""
    with ExitStack() as stack:
        receiver, connector = stack.enter_context(Receiver()), stack.enter_context(McpServer())
        stack.enter_context(override_settings(REDIS_URL=""))
        refused = seal(stack.enter_context(pytest.MonkeyPatch.context()), _ends(receiver, connector))
        with django_db_blocker.unblock():
            world = World(receiver, connector)
        # Django would close the connection after each request, and with it the test's transaction.
        for signal in (request_started, request_finished):
            signal.disconnect(close_old_connections)
            stack.callback(signal.connect, close_old_connections)
        yield world
        assert not refused


def _ends(receiver, connector):
    database = connection.settings_dict["HOST"], connection.settings_dict["PORT"]
    return [database, ("127.0.0.1", receiver.port), ("127.0.0.1", connector.port)]


@pytest.fixture
def statuses():
    return _statuses


def pytest_terminal_summary(terminalreporter):
    if _statuses:
        counts = ", ".join(f"{status}: {count:,}" for status, count in sorted(_statuses.items()))
        terminalreporter.write_line(f"{_statuses.total():,} answers checked ({counts})")
