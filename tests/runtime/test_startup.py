import pytest
from django.db import connection

from apps.base import sql
from notifyhub import startup
from tests.support.installation import eventually

HOLDERS = """
    SELECT state FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND datname = current_database()
"""


def holders():
    sql.run("SELECT pg_stat_clear_snapshot()")
    return [state for (state,) in sql.run(HOLDERS)]


@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite's turn is a file's lock.")
def test_the_turn_to_migrate_is_held_by_a_transaction_so_that_a_pooler_cannot_keep_it(db, monkeypatch):
    meanwhile = []
    monkeypatch.setattr(startup, "call_command", lambda *_, **__: meanwhile.extend(holders()))
    startup.migrate()
    assert meanwhile == ["idle in transaction"]
    eventually(lambda: not holders())
