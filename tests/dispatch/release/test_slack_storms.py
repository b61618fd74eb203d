from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from apps.delivery import bundles
from apps.delivery.channels import create_channel
from apps.delivery.courier import queue
from apps.delivery.courier.types import Terms
from apps.delivery.models import Line, channel_lane
from apps.delivery.replay import replay_line
from apps.dispatch.pipeline import ingest
from apps.workspaces.models import Notice
from apps.workspaces.settings_version import settings_changed
from tests.presets.managing import FAILED
from tests.presets.sending import bridge, preset, preset_lines, replay, set_bridge
from tests.support.delivery import add_hook, deliver, lines_on, post_many
from tests.support.events import incoming, post, route
from tests.support.people import add_member, add_workspace
from tests.support.routes import add_route, to_channel
from tests.support.rules import add_rule, catch_up, people


@pytest.fixture(autouse=True)
def without_email(clock, settings):
    settings.EMAIL = None


@pytest.fixture
def slack(workspace, admin, receiver):
    channel = create_channel(admin, workspace, name="ops", kind="slack", url=receiver.url)
    for type_ in ("other", "alerts"):
        route(workspace, type_, channel)
    return channel


@pytest.fixture
def send(clock, receiver):
    """Let some seconds pass, deliver once, and give the first line of all that Slack has been sent."""

    def after(seconds=1):
        clock.shift(timedelta(seconds=seconds))
        deliver()
        return [request.json["text"].splitlines()[0] for request in receiver.requests]

    return after


def fates(lines):
    return {(line.reason or line.outcome, line.attempts, len(line.history)) for line in lines}


def test_twenty_lines_go_one_by_one_and_twenty_one_as_a_summary(workspace, slack, send):
    post_many(workspace, 20)
    assert send() == ["Van 0"]
    post_many(workspace, 2)

    assert send() == send() == ["Van 0", "21 notifications in a burst"]
    assert fates(lines_on(slack)) == {("delivered", 1, 1)}


def test_it_counts_the_levels_names_the_most_pressing_and_pings_nobody(workspace, slack, send, receiver):
    post_many(workspace, 30)
    post(workspace, "van.fire", title="Queue<Van> & <!channel>", level="urgent")
    send()

    header, section, context = receiver.requests[0].json["blocks"]
    lines = section["text"]["text"].splitlines()
    assert header["text"]["text"] == "31 notifications in a burst"
    assert lines[:2] == ["1 urgent, 30 info", "30 van.late, 1 van.fire"]
    assert lines[3:5] == ["• Queue&lt;Van&gt; &amp; &lt;!channel&gt;", "• Van 0"]
    assert lines[-1] == "… and 21 more"
    assert context["elements"][-1]["text"].endswith("/inbox?workspace=acme|Open in notifyhub>")


def test_it_is_cut_to_slacks_limits_after_escaping(workspace, slack, send, receiver):
    ingest(workspace, [incoming("van.late", title="&" * 200)] * 21)
    send()

    payload = receiver.requests[0].json
    assert max(len(payload["text"]), len(payload["blocks"][1]["text"]["text"])) <= 3000
    assert "&amp;…\n" in payload["text"]


def test_a_retry_is_the_same_summary_whatever_came_since(workspace, slack, send, receiver):
    receiver.answer(500)
    post_many(workspace, 25)
    send()
    post_many(workspace, 30)
    send(6)

    assert [text.split()[0] for text in send()] == ["25", "25", "30"]
    assert receiver.requests[0].body == receiver.requests[1].body
    assert fates(lines_on(slack)[:25]) == {("delivered", 2, 2)}


def test_a_line_that_was_tried_alone_keeps_that_attempt_to_itself(workspace, slack, send, receiver):
    receiver.answer(500)
    receiver.answer(429, headers={"Retry-After": "30"})
    post_many(workspace, 20)
    send(), send()
    post_many(workspace, 1)

    assert send(31)[-1] == "21 notifications in a burst"
    statuses = [[one["status"] for one in line.history] for line in lines_on(slack)]
    assert statuses == [[500, 200], [429, 200]] + [[200]] * 19


def test_a_failed_summary_raises_one_notice_and_is_replayed_whole(workspace, admin, slack, send, receiver):
    receiver.answer(400)
    post_many(workspace, 25)
    send()

    assert fates(lines_on(slack)) == {("failed", 1, 1)}
    assert Notice.objects.get(name="system.delivery_failed").fields["data"]["lines"] == 25
    replay_line(admin, lines_on(slack)[7])
    assert send() == ["25 notifications in a burst"] * 2
    assert fates(lines_on(slack)) == {("delivered", 2, 2)}


def test_the_summary_of_a_worker_that_died_goes_when_its_lease_ends(workspace, slack, send):
    post_many(workspace, 25)
    with transaction.atomic():
        bundles.bundle_backlog(channel_lane(slack.pk), 20, timezone.now())
        queue.claim(channel_lane(slack.pk), Terms(), 1, timezone.now())

    assert (send(), send(15)) == ([], ["25 notifications in a burst"])
    assert fates(lines_on(slack)) == {("delivered", 2, 2)}


def test_a_storm_of_resolves_waits_for_its_own_storm_and_then_catches_up(workspace, slack, send, receiver):
    receiver.answer(500)
    for name in ("alert.firing", "alert.resolved"):
        ingest(workspace, [incoming(name, subject=f"disk/{number}", title="Disk") for number in range(40)])
        send()
    send(6), send()

    bodies = [request.json["text"] for request in receiver.requests]
    assert [body.splitlines()[2] for body in bodies] == ["40 alert.firing"] * 2 + ["40 alert.resolved"]
    assert {line.outcome for line in lines_on(slack)} == {"delivered"}


def test_escalations_are_counted_and_come_first(workspace, admin, slack, send, clock, receiver):
    escalation = {"timeout_seconds": 60, "recipients": people(admin), "channels": [slack.pk]}
    add_rule(workspace, event="trip.failed", recipients=people(admin), escalation=escalation)
    post(workspace, "trip.failed", title="Trip 7")
    post_many(workspace, 25)
    clock.shift(timedelta(minutes=1))
    catch_up()
    send()

    lines = receiver.requests[0].json["text"].splitlines()
    assert (lines[1], lines[4]) == ("1 urgent, 25 info, 1 escalated", "• Escalation: Trip 7")


def test_a_routes_lines_keep_their_wording_and_their_authors_check(workspace, slack, send, receiver):
    bo = add_member(workspace, "bo", role="admin")
    add_route(bo, workspace, to_channel(slack, title="Routed {{title}}"), name="van.*")
    post_many(workspace, 11)
    send()
    post_many(workspace, 11)
    bo.memberships.update(role="member")
    settings_changed(workspace)

    assert send() == ["22 notifications in a burst", "11 notifications in a burst"]
    assert ["Routed Van 0" in request.json["text"] for request in receiver.requests] == [True, False]
    assert fates(one for one in lines_on(slack)[22:] if one.policy == "route") == {("author_not_admin", 0, 0)}
    assert Notice.objects.get(name="system.delivery_failed").fields["data"]["lines"] == 11


def test_other_kinds_of_channel_are_never_summed_up_nor_asked_about_it(workspace, receiver):
    add_hook(workspace, receiver.url)
    post_many(workspace, 30)
    with CaptureQueriesContext(connection) as queries:
        deliver()

    assert len(receiver.requests) == 30
    assert not [query for query in queries if "SELECT id, workspace_id, policy" in query["sql"]]


class TestOnABridge:
    @pytest.fixture(autouse=True)
    def chat(self, workspace, operator, receiver, make_receiver):
        self.pager = make_receiver()
        bridge("pager", self.pager.url)
        chat = bridge("chat", receiver.url, "slack")
        preset("chat:ops", "pager:on-call")
        self.fail(workspace, 25)
        return chat

    def fail(self, workspace, count):
        ingest(workspace, [incoming(FAILED, subject=f"task/{number}") for number in range(count)])

    def test_each_next_target_follows_the_summarys_first_attempt(self, send, receiver):
        receiver.answer(500)
        send(), send()

        assert (len(receiver.requests), len(self.pager.requests)) == (1, 25)
        assert self.pager.requests[0].at > receiver.requests[0].at

    def test_each_workspace_has_a_summary_of_its_own(self, send):
        self.fail(add_workspace("other"), 3)
        send()

        assert send() == ["25 notifications in a burst", "3 notifications in a burst"]

    def test_suppressing_it_skips_every_line_of_a_summary_that_waits(self, chat, send, receiver):
        receiver.answer(500)
        send()
        set_bridge(chat, notification_suppress=True)

        assert fates(lines_on(chat)) == {("suppressed", 1, 1)}

    def test_replaying_the_cursors_sends_a_summary_again(self, as_operator, send, receiver):
        receiver.answer(400)
        send(), send()

        assert replay(as_operator) == 25
        assert send() == ["25 notifications in a burst"] * 2
        assert {line.outcome for line in preset_lines()} == {"delivered"}


@pytest.mark.django_db(transaction=True)
@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has one writer at a time.")
def test_with_two_workers_each_line_is_in_one_summary(workspace, slack, clock, receiver):
    def work(_):
        together.wait()
        deliver()
        connection.close()

    together = Barrier(2)
    post_many(workspace, 300)
    with ThreadPoolExecutor(2) as workers:
        while Line.objects.filter(outcome="sending").exists():
            list(workers.map(work, range(2)))
            clock.shift(timedelta(seconds=1))

    counts = [request.json["text"].split()[0] for request in receiver.requests]
    assert sum(int(count) if count.isdigit() else 1 for count in counts) == 300
    assert fates(lines_on(slack)) == {("delivered", 1, 1)}


def test_an_alert_that_flaps_while_slack_is_behind_keeps_its_order(workspace, slack, send):
    for name in ("alert.firing", "alert.resolved", "alert.firing"):
        post(workspace, name, title="Disk", subject="disk")

    assert [send() for _ in range(3)][-1] == ["Disk", "Resolved: Disk", "Disk"]
