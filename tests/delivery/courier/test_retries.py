from datetime import timedelta

from django.utils import timezone

from apps.delivery.ledger import oldest_due_at
from apps.delivery.models import Lane
from apps.events.models import Event
from apps.intake.publishing import publish_notices
from apps.workspaces.models import AuditEntry, Notice
from tests.support.delivery import add_hook, deliver, lines_on, post_many, seconds_until
from tests.support.events import post, route
from tests.support.receivers import free_port


def notices():
    return [(notice.name, notice.fields["subject"]) for notice in Notice.objects.order_by("pk")]


def test_a_delivered_line_keeps_its_attempt_and_is_not_sent_again(workspace, hook, receiver, clock):
    receiver.answer(200, "thanks")
    post(workspace, "van.late")
    deliver()
    clock.shift(timedelta(days=1))
    deliver()

    [line] = lines_on(hook)
    [attempt] = line.history
    assert (line.outcome, line.attempts, line.due_at, len(receiver.requests)) == ("delivered", 1, None, 1)
    assert (attempt["result"], attempt["status"], attempt["detail"]) == ("delivered", 200, "thanks")
    assert line.settled_at >= line.created_at


def test_eight_attempts_follow_the_schedule_under_one_delivery_id(workspace, hook, receiver, clock):
    receiver.always(500)
    post(workspace, "van.late")
    for wait in (5, 60, 240, 1800, 7200, 18000, 36000):
        started = timezone.now()
        deliver()
        [line] = lines_on(hook)
        assert (line.outcome, notices()) == ("sending", [])
        assert (line.due_at - started).total_seconds() >= wait
        assert seconds_until(line.due_at) <= wait * 1.1
        clock.move_to(line.due_at + timedelta(milliseconds=1))
    deliver()

    [line] = lines_on(hook)
    assert (line.outcome, line.attempts, len(line.history), len(receiver.requests)) == ("failed", 8, 8, 8)
    assert len({request.headers["webhook-id"] for request in receiver.requests}) == 1
    assert notices() == [("system.delivery_failed", "ops")]


def test_only_the_webhook_that_answered_500_is_retried_and_not_the_email(
    workspace, hook, receiver, mailbox, clock
):
    route(workspace, "alerts", hook)
    receiver.answer(500)
    post(workspace, "alert.firing")
    deliver()
    clock.shift(6)
    deliver()

    assert (len(mailbox.messages), len(receiver.requests)) == (1, 2)
    assert [line.outcome for line in lines_on("email") + lines_on(hook)] == ["delivered", "delivered"]


def test_retry_after_rests_the_whole_channel_and_no_other(workspace, hook, receiver, make_receiver, clock):
    other = make_receiver()
    add_hook(workspace, other.url, "other")
    receiver.answer(429, headers={"Retry-After": "30"})
    post(workspace, "van.late")
    deliver()
    post(workspace, "van.later")
    clock.shift(25)
    deliver()
    assert (len(receiver.requests), len(other.requests)) == (1, 2)
    assert oldest_due_at(timezone.now()) is None

    clock.shift(6)
    assert oldest_due_at(timezone.now()) == Lane.objects.get().paused_until
    deliver()
    assert [(line.outcome, line.attempts) for line in lines_on(hook)] == [("delivered", 2), ("delivered", 1)]


def test_a_pause_lasts_an_hour_at_most(workspace, hook, receiver):
    receiver.answer(503, headers={"Retry-After": "999999"})
    post(workspace, "van.late")
    deliver()
    assert 3500 < seconds_until(Lane.objects.get().paused_until) <= 3600


def test_a_time_out_and_a_closed_port_are_retried(workspace, admin, receiver):
    receiver.always(delay=5)
    slow = add_hook(workspace, receiver.url, timeout_seconds=0.05)
    closed = add_hook(workspace, f"http://127.0.0.1:{free_port()}/", "closed")
    post(workspace, "van.late")
    deliver()
    assert [(line.outcome, line.attempts) for line in lines_on(slow) + lines_on(closed)] == [
        ("sending", 1)
    ] * 2


def test_an_answer_with_nul_is_recorded(workspace, hook, receiver):
    receiver.answer(400, b"no\x00 \xff")
    post(workspace, "van.late")
    deliver()
    [line] = lines_on(hook)
    assert (line.outcome, line.history[0]["detail"][:2]) == ("failed", "no")


def test_a_private_address_is_refused_at_once_and_the_setting_is_named(workspace, hook, receiver, settings):
    settings.NOTIFYHUB_ALLOW_NETWORKS = []
    post(workspace, "van.late")
    deliver()

    [line] = lines_on(hook)
    assert (line.outcome, receiver.requests) == ("refused", [])
    assert "NOTIFYHUB_ALLOW_NETWORKS" in line.history[0]["detail"]
    assert notices() == [("system.delivery_failed", "ops")]


def test_410_turns_the_channel_off_and_tells_the_admins_once(workspace, hook, receiver):
    receiver.always(410)
    post_many(workspace, 40)
    deliver()

    hook.refresh_from_db()
    assert not hook.enabled
    assert notices().count(("system.channel_disabled", "ops")) == 1
    assert AuditEntry.objects.filter(who="notifyhub", action="channel.update", target="ops").count() == 1
    assert {(line.outcome, line.reason) for line in lines_on(hook)} == {
        ("failed", ""),
        ("skipped", "channel_off"),
    }


def test_a_notice_that_fails_raises_no_other(workspace, hook, receiver):
    route(workspace, "system", hook)
    receiver.always(400)
    post(workspace, "van.late")
    deliver()
    publish_notices()
    deliver()

    assert Event.objects.get(name="system.delivery_failed").subject == "ops"
    assert [line.outcome for line in lines_on(hook)] == ["failed", "failed"]
    assert notices() == []
