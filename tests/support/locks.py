"""Helpers for testing on PostgreSQL that one connection waits for another's lock."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection


@pytest.fixture
def elsewhere():
    """Runs a function on another connection."""
    with ThreadPoolExecutor(1) as thread:
        yield thread.submit
        thread.submit(lambda: connection.close())


def wait_until_blocking():
    # The driver's own cursor, since Django's would be wrapped along with the statement that is under way.
    with connection.connection.cursor() as cursor:
        for _ in range(1000):
            cursor.execute(
                "SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"
            )
            if cursor.rowcount:
                return
            time.sleep(0.01)
    pytest.fail("The other connection never waited for this one.")
