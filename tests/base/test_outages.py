from contextlib import closing

import psycopg
import pytest
from django.db import connection, transaction
from django.db.backends.signals import connection_created

from apps.base import sql
from apps.base.database import _limit_idling, end_abandoned_transactions
from apps.dispatch.marks import lock_marks
from tests.support.accounts import refusal
from tests.support.installation import Installation, eventually
from tests.support.remote import create, listed, publish

pytestmark = pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has no sessions.")


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("apps.base.database.ABANDONED_AFTER", "200ms")
    end_abandoned_transactions()
    yield
    connection_created.disconnect(_limit_idling)


def test_a_lock_that_a_frozen_process_holds_is_let_go(transactional_db, impatient):
    with closing(connection.copy()) as frozen, frozen.cursor() as cursor:
        cursor.execute("BEGIN; INSERT INTO dispatch_mark (key, expires_at) VALUES ('cap', 'epoch')")
        with transaction.atomic():
            sql.run("SET LOCAL lock_timeout = '30s'")
            assert list(lock_marks(["cap"])) == ["cap"]


def test_a_limit_that_the_operator_chose_is_kept(db, impatient):
    with closing(connection.copy()) as other:
        other.settings_dict["OPTIONS"]["options"] = "-c idle_in_transaction_session_timeout=5min"
        with other.cursor() as cursor:
            cursor.execute("SHOW idle_in_transaction_session_timeout")
            assert cursor.fetchone() == ("5min",)


def test_a_request_whose_transaction_was_ended_gets_a_503(as_admin, impatient):
    def freeze(*_):
        with closing(connection.copy()) as frozen, frozen.cursor() as cursor:
            cursor.execute("BEGIN; SELECT pg_advisory_xact_lock(1)")
            eventually(lambda: watcher.execute("SELECT pg_try_advisory_lock(1)").fetchone()[0])
            cursor.execute("COMMIT")

    with closing(connection.copy()) as other, other.cursor() as watcher, connection.execute_wrapper(freeze):
        assert refusal(as_admin.get("/api/me")) == (503, "unavailable")


@pytest.mark.slow
def test_both_the_web_process_and_the_worker_ask_for_the_limit():
    """The first writes a rule's line and the second its escalation's, and a column notes their setting."""
    setting = "current_setting('idle_in_transaction_session_timeout')"
    with Installation() as hub, psycopg.connect(hub.env["DATABASE_URL"], autocommit=True) as database:
        database.execute(f"ALTER TABLE delivery_line ADD idling text DEFAULT {setting}")
        owner = {"recipients": {"roles": ["owner"]}}
        create(
            hub, "rules", name="r", event="trip.failed", escalation={"timeout_seconds": 1, **owner}, **owner
        )
        publish(hub, {"name": "trip.failed"})
        eventually(lambda: any(line["escalation"] for line in listed(hub, "deliveries")))
        written = database.execute("SELECT step > 0, idling FROM delivery_line WHERE policy = 'rule'")
        assert set(written) == {(False, "30s"), (True, "30s")}
