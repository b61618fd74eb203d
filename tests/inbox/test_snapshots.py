"""Snapshots while other transactions are under way."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pytest
from django.core.management import call_command
from django.db import OperationalError, connection, transaction
from django.db.models import F
from django.utils import timezone

from apps.base.errors import Conflict
from apps.events.levels import Level
from apps.inbox import arrivals, snapshots
from apps.inbox.attention import Scope, acknowledge, unread_list
from apps.inbox.models import Clock, Item
from apps.inbox.selectors import Reader, profile_named
from tests.support.installation import eventually
from tests.support.items import add_item

pytestmark = pytest.mark.django_db(transaction=True)
on_postgresql = pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has a single writer")


@pytest.fixture
def scope(member):
    return Scope(Reader(member), "home", source_profile=profile_named("default"))


@contextmanager
def uncommitted(work, until=None):
    """Another connection has done `work`. It commits when the block ends, or once `until` is true."""
    done, finish = Event(), Event()

    def run():
        try:
            with transaction.atomic():
                work()
                done.set()
                eventually(until or finish.is_set)
        finally:
            done.set()
            connection.close()

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run)
        done.wait()
        try:
            yield
        finally:
            finish.set()
        running.result()


def someone_waits_for_me():
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT 1 FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"
        )
        return cursor.fetchone()


@on_postgresql
def test_what_began_before_a_snapshot_and_commits_after_it_stays_unread(workspace, member, scope):
    with uncommitted(lambda: add_item(workspace, member, Level.URGENT, title="Slow")):
        add_item(workspace, member, Level.URGENT, title="Quick")
        listing = unread_list(scope)
    acknowledge(scope, listing.snapshot)
    assert [item.event.title for item in unread_list(scope).items] == ["Slow"]


@on_postgresql
def test_a_repeat_that_clear_all_has_to_wait_for_stays_unread(workspace, member, scope):
    item = add_item(workspace, member, Level.URGENT)
    listing = unread_list(scope)
    with uncommitted(lambda: arrivals.repeat({item.event_id: 1}, timezone.now()), someone_waits_for_me):
        acknowledge(scope, listing.snapshot)
    assert unread_list(scope).total == 1


@on_postgresql
def test_clear_all_outlives_a_deadlock_with_repeats(workspace, member, scope):
    own, shared = add_item(workspace, member, Level.URGENT), add_item(workspace, None, Level.URGENT)
    add_item(workspace, member, Level.URGENT)
    listing = unread_list(scope)

    def close_the_circle():
        if waits := someone_waits_for_me():
            arrivals.repeat({shared.event_id: 1}, timezone.now())
        return waits

    with uncommitted(lambda: arrivals.repeat({own.event_id: 1}, timezone.now()), close_the_circle):
        acknowledge(scope, listing.snapshot)
    assert unread_list(scope).items == [shared, own]


@on_postgresql
def test_one_moment_sees_nothing_that_commits_during_it(workspace):
    with snapshots.consistent_read():
        with uncommitted(lambda: add_item(workspace)):
            pass
        assert not Item.objects.exists()
    assert Item.objects.exists()


@on_postgresql
@pytest.mark.parametrize("identifier", [1, F("cluster")], ids=["another cluster", "a clone"])
def test_migrating_after_a_restore_restamps(workspace, member, scope, identifier):
    add_item(workspace, member, Level.URGENT)
    Item.objects.update(stamp=F("stamp") + 10**12)
    Clock.objects.update(cluster=identifier)
    before = unread_list(scope)
    call_command("migrate", verbosity=0)
    with pytest.raises(Conflict, match="restored"):
        acknowledge(scope, before.snapshot)
    acknowledge(scope, unread_list(scope).snapshot)
    assert unread_list(scope).total == 0


@on_postgresql
def test_an_ordinary_start_keeps_the_stamps_and_the_lists_that_are_open(workspace, member, scope):
    add_item(workspace, member, Level.URGENT)
    before = unread_list(scope)
    later = add_item(workspace, member, Level.URGENT)
    call_command("migrate", verbosity=0)
    acknowledge(scope, before.snapshot)
    assert unread_list(scope).items == [later]


def test_a_save_that_fails_halfway_clears_nothing(workspace, member, scope):
    add_item(workspace, member, Level.URGENT)
    add_item(workspace, None, Level.URGENT)
    updates = []

    def fail_second_update(execute, sql, *rest):
        updates.extend([sql] * sql.startswith("UPDATE"))
        if len(updates) == 2:
            raise OperationalError("disk full")
        return execute(sql, *rest)

    with connection.execute_wrapper(fail_second_update), pytest.raises(OperationalError):
        acknowledge(scope, unread_list(scope).snapshot)
    assert unread_list(scope).total == 2
