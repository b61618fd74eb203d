import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from apps.connectors import services
from apps.connectors.models import Poll
from apps.events.levels import Level
from apps.events.models import Event
from apps.intake import polling
from apps.intake.polling import poll_now, start_due_polls
from apps.workspaces.models import Notice
from tests.support.installation import eventually
from tests.support.mcp_servers import McpServer, add_connector
from tests.support.people import API


@pytest.fixture
def crm(workspace, admin, mcp_server):
    connector = add_connector(workspace, admin, mcp_server)
    Poll.objects.update(cursor=mcp_server.box.cursor_at(0))
    return connector


@pytest.fixture
def poll(admin, crm):
    return lambda: poll_now(admin, crm)


def page(*events, **fields):
    return {"events": list(events), "cursor": "0", **fields}


def event(id_, **fields):
    return {"eventId": id_, "name": "deal.won", **fields}


def notices():
    return list(Notice.objects.order_by("pk").values_list("name", flat=True))


def test_the_first_read_only_fetches_a_cursor(poll, mcp_server):
    Poll.objects.update(cursor=None)
    mcp_server.answer(page(event("old"), cursor="a+b &/é", hasMore=True), page())
    assert (poll().wait_seconds, poll().taken) == (60, 0)
    assert [read.get("cursor") for read in mcp_server.reads] == [None, "a+b &/é"]
    assert mcp_server.reads[0] == {"maxEvents": "100", "maxAgeMs": "604800000"}


def test_an_event_keeps_its_fields_and_is_shared_whatever_its_name(poll, mcp_server):
    shown = {"title": "Signed", "subject": "deal/7", "body": "At last.", "link": {"resource": "crm://deal/7"}}
    mcp_server.emit("security.brute_force", {"sum": 5}, level="urgent", to="ada", **shown)
    assert (poll().cursor, poll().taken) == (mcp_server.box.cursor_at(1), 1)
    one = Event.objects.get()
    assert (one.title, one.subject, one.body, one.link) == ("Signed", "deal/7", "At last.", "crm://deal/7")
    assert (one.source, one.type, one.audience, one.data) == ("crm", "other", "shared", {"sum": 5})
    assert (one.level, one.routed_level) == (Level.URGENT, Level.INFO)


def test_a_bad_event_is_dropped_alone_and_counted(poll, mcp_server):
    bad = [event("t", timestamp="noon"), 7, {"name": "no.id"}, event("m", _meta=[1]), event("\0")]
    mcp_server.answer(page(*bad, event("good"), cursor="6"))
    polled = poll()
    assert (polled.taken, polled.dropped, polled.cursor, polled.failures_in_a_row) == (1, 5, "6", 0)
    assert "Dropped 5 events of a page. The first fault in timestamp" in polled.error
    assert notices() == ["sync.run_with_losses"]


def test_a_gap_is_announced(poll, mcp_server):
    mcp_server.answer(page(truncated=True))
    assert "gap" in poll().error
    assert notices() == ["sync.run_with_losses"]


@pytest.mark.slow
def test_after_the_example_restarts_its_new_events_arrive_and_the_gap_is_reported(poll, crm, mcp_server):
    for _ in range(3):
        mcp_server.emit("deal.won")
    assert poll().taken == 3
    with McpServer() as restarted:
        crm.url = restarted.url
        crm.save()
        restarted.emit("deal.lost")
        polled = poll()
        assert (polled.taken, "gap" in polled.error) == (4, True)
        restarted.emit("deal.lost")
        polled = poll()
    assert (polled.taken, polled.error, notices()) == (5, "", ["sync.run_with_losses"])


def test_unread_events_arrive_after_the_url_gets_a_new_token(poll, admin, crm, mcp_server):
    mcp_server.emit("deal.won")
    under_way = polling.lease(crm.pk)
    services.update_connector(admin, crm, url=f"{mcp_server.url}?token=new")
    polling.run(under_way)
    assert Poll.objects.get().polled_at is None, "A poll of the old URL says nothing about the new one."
    polling.run(polling.lease(crm.pk))
    assert Poll.objects.values_list("taken", "error").get() == (1, "")


def test_an_outbox_that_repeats_itself_for_ever_is_left_after_reading_on_five_times(poll, mcp_server):
    mcp_server.answer(*[page(event("same"), hasMore=True)] * 9)
    polled = poll()
    assert (len(mcp_server.reads), Event.objects.count(), polled.wait_seconds) == (6, 1, 15)
    assert "hasMore after 6 pages" in polled.error
    assert "repeated 5 events" in polled.error


def test_a_backlog_is_read_page_by_page(poll, mcp_server):
    for _ in range(230):
        mcp_server.emit("deal.won")
    polled = poll()
    assert (polled.taken, polled.error) == (230, "")
    assert [read["cursor"] for read in mcp_server.reads] == [*map(mcp_server.box.cursor_at, (0, 100, 200))]


@pytest.mark.slow
def test_events_too_large_for_one_answer_come_in_smaller_pages_next_time(poll, mcp_server):
    for _ in range(25):
        mcp_server.emit("deal.won", {"contract": "x" * 250_000})
    assert "5 MB" in poll().error
    assert poll().taken == 25


@pytest.mark.slow
def test_events_that_grow_when_escaped_come_one_at_a_time_in_the_end(poll, mcp_server):
    for _ in range(10):
        mcp_server.emit("deal.won", {"contract": "é" * 125_000})
    assert [poll().taken for _ in range(4)] == [0, 0, 6, 10]


@pytest.mark.slow
def test_garbage_is_described_and_moves_no_cursor(poll, mcp_server):
    for answer, words in [
        ("<html>\0", "not readable JSON"),
        ("[" * 100_000, "not readable JSON"),
        ([], "not an object"),
        ({"cursor": "9"}, "no list"),
        (page(cursor={}), 'no "cursor"'),
        (page(cursor="9" * 5000), "5,000 characters"),
        (page(cursor="\0"), "NUL"),
        (page(*[event("x")] * 1001, cursor="9"), "1,001 events"),
        ("x" * 50 * 2**20, " MB"),
    ]:
        mcp_server.answer(answer)
        polled = poll()
        assert words in polled.error
        assert (polled.cursor, polled.taken) == (mcp_server.box.cursor_at(0), 0)
    assert notices() == ["sync.failure_series"]
    assert (poll().error, poll().failures_in_a_row) == ("", 0)


def test_an_idle_outbox_is_polled_ever_less_until_it_has_news(poll, mcp_server):
    assert [poll().wait_seconds for _ in range(4)] == [120, 240, 300, 300]
    mcp_server.emit("deal.won")
    polled = poll()
    assert polled.due_at - polled.polled_at == timedelta(seconds=60)


def test_the_outbox_may_ask_for_a_wait_within_bounds(poll, mcp_server):
    hints = (1, 20_500, "soon", 10**400)
    mcp_server.answer(*(page(nextPollMs=hint) for hint in hints))
    assert [poll().wait_seconds for _ in hints] == [15, 21, 60, 300]


def test_an_outage_is_announced_as_it_begins_and_at_the_third_poll(poll, mcp_server):
    poll()
    mcp_server.stop()
    assert [poll().failures_in_a_row for _ in range(4)] == [1, 2, 3, 4]
    assert notices() == ["sync.source_down", "sync.failure_series"]


def test_the_cursor_stays_when_the_events_cannot_be_stored(poll, mcp_server, monkeypatch):
    mcp_server.emit("deal.won")
    monkeypatch.setattr(polling, "ingest", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        poll()
    assert Poll.objects.get().cursor == mcp_server.box.cursor_at(0)


def test_a_worker_whose_lease_was_taken_over_stores_nothing(crm, mcp_server):
    mcp_server.emit("deal.won")
    late = polling.lease(crm.pk)
    assert polling.lease(crm.pk, early=True) is None
    Poll.objects.update(due_at=timezone.now())
    successor = polling.lease(crm.pk)
    polling.run(late)
    assert not Event.objects.exists()
    polling.run(successor)
    assert Poll.objects.get().taken == 1


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_a_slow_connector_delays_no_other_and_poll_now_waits_its_turn(workspace, admin, crm, mcp_server):
    mcp_server.slow(mcp_server.outbox, 3600)
    with McpServer() as healthy, ThreadPoolExecutor(1) as admins:
        other = add_connector(workspace, admin, healthy, "billing")
        threads = start_due_polls()
        eventually(lambda: mcp_server.reads and Poll.objects.get(pk=other.pk).polled_at)
        asked = admins.submit(poll_now, admin, crm)
        time.sleep(0.2)
        assert (asked.done(), len(mcp_server.reads), start_due_polls()) == (False, 1, [])
        mcp_server.stop()
        assert asked.result().failures_in_a_row == 2
        admins.submit(lambda: connection.close())
    for thread in threads:
        thread.join()


def test_only_an_admin_polls_now(crm, mcp_server, as_admin, as_member, as_stranger):
    mcp_server.emit("deal.won")
    url = f"{API}/connectors/crm/poll"
    assert [client.post(url).status_code for client in (as_member, as_stranger)] == [403, 404]
    assert as_admin.post(url).json()["taken"] == 1
    assert as_stranger.post("/api/workspaces/elsewhere/connectors/crm/poll").status_code == 404
    assert as_admin.post(f"{API}/connectors/a%00/poll").status_code in (400, 404)
    Poll.objects.all().delete()
    assert as_admin.post(url).json()["errors"][0]["code"] == "no_outbox"


def test_garbage_is_quoted_without_the_connectors_secrets(poll, crm, mcp_server):
    crm.headers = {"X-Key": "s3cr3tT0ken" * 8}
    crm.save()
    mcp_server.answer(f"Bad key {crm.headers['X-Key']}")
    assert "It begins 'Bad key [hidden]'" in poll().error


@pytest.mark.parametrize(
    "value", ["NaN", "1e999", "9" * 5000, "[" * 50_000 + '"]\\""' + "]" * 50_000], ids=lambda value: value[:5]
)
def test_an_event_that_strains_the_parser_is_dropped_alone(poll, mcp_server, value):
    answer = page(event("bad", data={"x": "VALUE"}), event("good", data={"x": '"' + "[" * 99}), cursor="2")
    mcp_server.answer(json.dumps(answer).replace('"VALUE"', value))
    polled = poll()
    assert (polled.taken, polled.dropped, polled.cursor) == (1, 1, "2")
    assert Event.objects.get().data == {"x": '"' + "[" * 99}
