from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from apps.delivery.models import Line
from apps.dispatch import pipeline
from apps.dispatch.pipeline import ingest
from apps.events.models import Event
from apps.inbox.models import Item
from apps.intake.publishing import publish_notices
from apps.workspaces.models import Notice
from apps.workspaces.notices import announce
from tests.support.events import incoming, post

pytestmark = pytest.mark.usefixtures("admin")


def in_parallel(work, arguments):
    def run(argument):
        try:
            return work(argument)
        finally:
            connection.close()

    with ThreadPoolExecutor(len(arguments)) as pool:
        return list(pool.map(run, arguments))


def test_the_same_source_and_id_again_changes_nothing(workspace):
    first = post(workspace, "sync.source_down", id="a")
    again = post(workspace, "sync.source_down", id="a", title="Changed")

    assert (again.status, again.uid) == ("duplicate", first.uid)
    assert (Event.objects.count(), Item.objects.get().count) == (1, 1)


def test_an_identity_is_the_source_the_scope_and_the_exact_id(workspace):
    variants = [
        {"id": "a"},
        {"id": "A"},
        {"id": "a "},
        {"id": "a", "source": "b"},
        {"id": "a", "id_scope": "b"},
        {},
    ]
    results = ingest(workspace, [incoming("x", **fields) for fields in variants * 2])

    assert [result.status for result in results] == ["accepted"] * 6 + ["duplicate"] * 5 + ["accepted"]


def test_a_hundred_events_cost_the_queries_of_one(workspace):
    def queries(prefix, number):
        events = [
            incoming("sync.source_down", id=f"{prefix}{n}", subject=f"{prefix}{n}") for n in range(number)
        ]
        with CaptureQueriesContext(connection) as captured:
            ingest(workspace, events)
        return len(captured)

    queries("warm", 1)
    assert queries("many", 100) == queries("one", 1)


def test_a_large_request_is_split_and_answered_in_order(workspace, monkeypatch):
    monkeypatch.setattr(pipeline, "_ROWS_PER_TRANSACTION", 12)
    results = ingest(workspace, [incoming("alert.firing", id=str(n % 9)) for n in range(10)])

    stored = dict(Event.objects.values_list("sender_id", "uid"))
    assert [result.uid for result in results] == [str(stored[str(n % 9)]) for n in range(10)]


def test_an_event_is_rolled_back_whole_with_its_callers_transaction(workspace):
    with transaction.atomic():
        assert post(workspace, "alert.firing").items == 1
        transaction.set_rollback(True)

    assert [model.objects.count() for model in (Event, Item, Line)] == [0, 0, 0]


@pytest.mark.django_db(transaction=True)
def test_of_parallel_requests_with_the_same_ids_each_id_is_accepted_once(workspace):
    events = [incoming("alert.firing", id=str(number)) for number in range(30)]
    answers = in_parallel(lambda batch: ingest(workspace, batch), [events, events[::-1]] * 4)

    assert sum(result.status == "accepted" for results in answers for result in results) == 30
    assert Item.objects.count() == 30


@pytest.mark.django_db(transaction=True)
@pytest.mark.slow
def test_parallel_repeats_make_one_item(workspace):
    results = in_parallel(lambda _: post(workspace, "sync.source_down", subject="crm"), range(20))

    assert sum(not result.merged for result in results) == 1
    assert Item.objects.get().count == 20


def test_notices_go_through_the_pipeline_and_one_that_cannot_holds_up_no_other(workspace):
    announce(workspace.pk, "account.role_changed", to="nobody")
    announce(workspace.pk, "security.last_owner", title="x" * 300)
    publish_notices()

    event = Item.objects.get().event
    assert (event.name, event.source, len(event.title)) == ("security.last_owner", "notifyhub", 200)
    assert not Notice.objects.exists()
