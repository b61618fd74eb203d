from datetime import datetime, timedelta
from itertools import pairwise

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from apps.delivery import bundles, histories
from apps.delivery.answers import TryAgain
from apps.delivery.courier import queue, results
from apps.delivery.courier.types import Claim, Terms
from apps.delivery.models import channel_lane
from apps.dispatch.pipeline import ingest
from tests.support.delivery import deliver, lines_on, post_many, seconds_until
from tests.support.events import incoming, post, route
from tests.support.rules import BREAKDOWN, add_rule, catch_up, people

SPAN = timedelta(hours=17, minutes=35, seconds=5)


def next_claim(channel, room=1):
    with transaction.atomic():
        return queue.claim(channel_lane(channel.pk), Terms(), room, timezone.now())


def fail_to_the_end(answer):
    """Every result of an urgent line whose receiver always gives this answer."""
    now, history, found = timezone.now(), [], []
    while now:
        claim = Claim(1, 1, None, "catalog", 1, None, "", False, len(found) + 1, 0, history, urgent=True)
        found.append(results.of_attempt(claim, answer(len(found)), results.STANDARD_WAITS, now, 0))
        now, history = found[-1].due_at, found[-1].history
    return found


@pytest.mark.slow
def test_an_urgent_mail_goes_ahead_of_those_that_wait(workspace, admin, mailbox):
    ingest(workspace, [incoming("alert.firing", level="info", subject=str(one)) for one in range(40)])
    post(workspace, "alert.firing", level="urgent", title="The database is down")
    deliver()

    assert len(mailbox.messages) == 41
    assert any("The database is down" in mail["Subject"] for mail in mailbox.messages[:20])


def test_an_escalation_of_an_info_event_goes_first(workspace, admin, member, hook, time_machine):
    later = {"timeout_seconds": 60, "recipients": people(admin), "channels": [hook.pk]}
    add_rule(workspace, recipients=people(member), escalation=later)
    post(workspace, BREAKDOWN, level="info")
    post_many(workspace, 3)
    time_machine.move_to(timezone.now() + timedelta(seconds=61))
    catch_up()

    assert [claim.step for claim in next_claim(hook, 2)] == [1, 0]


def test_claiming_reads_ranges_of_the_index_and_sorts_nothing(workspace, hook):
    if connection.vendor != "sqlite":
        pytest.skip("PostgreSQL's plan depends on its statistics.")
    post_many(workspace, 3)
    with CaptureQueriesContext(connection) as queries:
        queue.due_lanes(timezone.now())
        next_claim(hook)

    reads = [query["sql"] for query in queries if "ORDER BY" in query["sql"]]
    assert len(reads) == 3
    for read in reads:
        plan = str(connection.cursor().execute(f"EXPLAIN QUERY PLAN {read}").fetchall())
        assert "line_due (lane=? AND urgent=? AND due_at<?)" in plan
        assert "TEMP B-TREE" not in plan


@pytest.mark.parametrize(("start", "end"), [("urgent", "info"), ("info", "urgent")])
def test_a_resolve_is_as_urgent_as_what_it_ends(workspace, hook, start, end):
    route(workspace, "alerts", hook)
    post(workspace, "alert.firing", subject="db", level=start)
    post(workspace, "alert.resolved", subject="db", level=end)
    assert [line.urgent for line in lines_on(hook)] == [start == "urgent"] * 2


def test_a_summary_is_urgent_if_any_of_its_lines_is(workspace, hook, receiver):
    post_many(workspace, 2)
    post(workspace, "van.stolen", level="urgent")
    ids = [line.pk for line in lines_on(hook)]
    bundles.bundle(ids[1:], timezone.now())

    assert [(claim.line_id, claim.urgent) for claim in next_claim(hook)] == [(ids[1], True)]


def test_an_urgent_line_is_due_within_five_minutes_where_another_waits_half_an_hour(
    workspace, hook, receiver, time_machine
):
    receiver.always(503)
    post(workspace, "van.late")
    post(workspace, "van.stolen", level="urgent")
    for wait in (0, 6, 67, 265):
        time_machine.move_to(timezone.now() + timedelta(seconds=wait))
        deliver()

    late, stolen = lines_on(hook)
    assert (late.attempts, stolen.attempts) == (4, 4)
    assert seconds_until(stolen.due_at) <= 300 < 1700 < seconds_until(late.due_at)


def test_an_urgent_line_is_tried_every_five_minutes_over_the_whole_span():
    found = fail_to_the_end(lambda _: TryAgain(status=503))

    assert max(later.at - earlier.at for earlier, later in pairwise(found)) <= timedelta(minutes=5)
    assert SPAN <= found[-1].at - found[0].at <= SPAN + timedelta(minutes=5)
    assert [one.outcome for one in found[-2:]] == ["sending", "failed"]


def test_a_long_history_keeps_its_ends_its_count_and_who_was_reached():
    found = fail_to_the_end(lambda made: TryAgain(str(made + 1), reached=("a@example.com",) * (made == 50)))
    history = found[-1].history

    assert len(history) == 17
    numbered = [(str(number), record["detail"]) for number, record in histories.numbered(history)]
    assert all(number == detail for number, detail in numbered[:8] + numbered[9:])
    assert numbered[-1][0] == str(len(found))
    assert (history[8]["attempts"], history[8]["reached"]) == (len(found) - 16, ["a@example.com"])
    assert datetime.fromisoformat(history[0]["at"]) == found[0].at
