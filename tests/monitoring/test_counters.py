from collections import Counter
from contextlib import suppress
from datetime import timedelta

import pytest
from django.db import OperationalError, connection, transaction
from django.utils import timezone

from apps.delivery.channels import create_channel, update_channel
from apps.delivery.counting import Metric
from apps.delivery.models import WAITING, Line
from apps.dispatch.due.summaries import send_summaries
from apps.monitoring.counters import Tally, tally
from apps.presets.services import create_preset
from apps.worker.retention import prune
from apps.workspaces.access import System
from apps.workspaces.members import update_member
from apps.workspaces.workspaces import global_workspace
from tests.reasons.scenarios import SCENARIOS, Scene
from tests.support.delivery import add_hook, deliver, post_many
from tests.support.events import post, route
from tests.support.muting import keep_quiet
from tests.support.people import API
from tests.support.rules import BREAKDOWN, add_rule, people


def test_events_are_counted_by_what_their_sender_was_told(as_admin, scrape, committing):
    events = [{"name": "a.b", "id": "1"}, {"name": "a.b", "id": "1"}, {"name": "a.c"}, {"name": "a b"}]
    with committing():
        as_admin.post(f"{API}/events", events)
        as_admin.post(f"{API}/explain", {"event": {"name": "a.d"}})
    assert scrape().above_zero("events_total") == {("accepted",): 2, ("duplicate",): 1, ("rejected",): 1}


def test_what_is_rolled_back_is_not_counted(workspace, scrape, committing):
    with committing(), suppress(KeyError), transaction.atomic():
        post(workspace, "van.late")
        raise KeyError
    assert (scrape()("events_total"), scrape()("lines_total")) == (0, 0)


def test_each_attempt_counts_and_a_line_only_at_its_end(workspace, receiver, scrape, committing, clock):
    add_hook(workspace, receiver.url)
    receiver.answer(500)
    with committing():
        post(workspace, "van.late")
        deliver()
    assert scrape()("lines_total", kind="webhook") == 0
    clock.shift(10)
    with committing():
        deliver()
    assert scrape().above_zero("attempts_total") == {("webhook", "error"): 1, ("webhook", "delivered"): 1}
    assert scrape().above_zero("lines_total") == {("in-app", "delivered"): 1, ("webhook", "delivered"): 1}


def test_a_summary_is_one_attempt_and_many_lines(workspace, receiver, scrape, committing):
    slack = create_channel(System.COMMAND_LINE, workspace, name="chat", kind="slack", url=receiver.url)
    route(workspace, "other", slack)
    with committing():
        post_many(workspace, 25)
        deliver()
    assert (scrape()("attempts_total", kind="slack"), scrape()("lines_total", kind="slack")) == (1, 25)


def test_lines_that_drop_out_of_a_summary_are_counted(
    workspace, member, mailbox, scrape, committing, time_machine
):
    time_machine.move_to("2027-01-12T23:00:00Z", tick=False)
    keep_quiet(workspace, member)
    add_rule(workspace, recipients=people(member), channels=["email"])
    with committing():
        for van in "abc":
            post(workspace, BREAKDOWN, subject=van, level="info")
        time_machine.shift(timedelta(hours=9))
        send_summaries()
        assert Line.objects.exclude(lead_id=None).count() == 2
        update_member(System.COMMAND_LINE, member.memberships.get(), active=False)
        deliver()
    assert (
        scrape()("lines_total", kind="email") == scrape()("lines_total", kind="email", outcome="skipped") == 3
    )


def test_waiting_lines_are_counted_when_their_channel_is_suppressed(workspace, receiver, scrape, committing):
    hook = add_hook(workspace, receiver.url)
    with committing():
        post_many(workspace, 3)
        update_channel(System.COMMAND_LINE, hook, notification_suppress=True)
    assert scrape()("lines_total", kind="webhook", outcome="skipped") == 3


def test_a_preset_s_lines_count_under_their_bridge_s_kind(workspace, scrape, committing):
    fields = {"name": "chat", "kind": "slack", "url": "http://127.0.0.1:9/"}
    bridge = create_channel(System.COMMAND_LINE, global_workspace(), **fields)
    targets = [{"bridge_id": "chat", "canonical_route": "ops"}]
    create_preset(System.COMMAND_LINE, {"name": "mine", "events": ["task.run_failed"], "targets": targets})
    with committing():
        post(workspace, "task.run_failed")
        update_channel(System.COMMAND_LINE, bridge, notification_suppress=True)
    assert scrape()("lines_total", kind="slack", outcome="skipped") == 1


@pytest.mark.parametrize("reason", ["resolved", "rule_off", "already_read", "run_ceiling", "channel_gone"])
def test_however_lines_end_the_counters_agree_with_the_ledger(
    reason, time_machine, mailbox, workspace, admin, member, receiver, make_device, scrape, committing
):
    time_machine.move_to("2027-01-12T10:00:00Z", tick=False)
    with committing():
        SCENARIOS[reason](Scene(workspace, admin, member, receiver, make_device, time_machine))
    ended = Counter(Line.objects.exclude(outcome__in=WAITING).values_list("outcome", flat=True))
    counted = scrape()
    assert ended
    assert {outcome: counted("lines_total", outcome=outcome) for outcome in ended} == ended
    assert counted("lines_total") == ended.total()


def test_counters_do_not_fall_when_rows_are_pruned(workspace, scrape, committing):
    with committing():
        post(workspace, "van.late")
    assert scrape()("lines_total") == 1
    prune(timezone.now() + timedelta(days=100))
    assert (Line.objects.count(), scrape()("events_total"), scrape()("lines_total")) == (0, 1, 1)


def test_the_counts_of_several_processes_add_up_and_each_is_saved_once(scrape):
    for process in (Tally(), Tally()):
        process.add(Metric.LINES, {("failed", 10**6, "rule"): 2, ("failed", None, "route"): 1})
        process.save()
        process.save()
    assert scrape().above_zero("lines_total") == {("gone", "failed"): 4, ("route", "failed"): 2}


def test_a_database_that_takes_no_writes_costs_neither_counts_nor_the_scrape(scrape):
    def full(execute, statement, *rest):
        if "INSERT" in statement:
            raise OperationalError("database or disk is full")
        return execute(statement, *rest)

    tally.add(Metric.EVENTS, {("accepted", None, ""): 3})
    with connection.execute_wrapper(full):
        assert scrape()("events_total") == 0
    assert scrape()("events_total") == 3


def test_counting_makes_no_statement(workspace, committing, django_assert_num_queries):
    with committing(execute=False) as after_commit:
        post(workspace, "van.late")
    assert after_commit
    with django_assert_num_queries(0):
        for step in after_commit:
            step()
