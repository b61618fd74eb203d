"""A replay that meets another replay, or a worker. SQLite has one writer at a time."""

import pytest
from django.db import connection, transaction
from django.utils import timezone

from apps.delivery import replay
from apps.delivery.courier import queue
from apps.delivery.courier.types import Terms
from apps.delivery.models import channel_lane
from apps.delivery.replay import replay_channel
from tests.support.delivery import add_hook, deliver, lines_on, post_many
from tests.support.locks import wait_until_blocking

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.skipif(connection.vendor != "postgresql", reason="Only PostgreSQL locks single rows."),
]


@pytest.fixture
def stopped_by(workspace, admin, receiver, settings, time_machine):
    """A webhook whose three lines have met this status. It works again, and a first retry is due."""

    def stopped_by(status):
        settings.EMAIL = None
        time_machine.move_to(timezone.now(), tick=False)
        hook = add_hook(workspace, receiver.url)
        receiver.answer(status, times=3)
        post_many(workspace, 3)
        deliver()
        time_machine.shift(6)
        return hook

    return stopped_by


@pytest.mark.parametrize("status", [400, 503])
def test_of_two_replays_at_once_the_second_finds_nothing(admin, receiver, stopped_by, elsewhere, status):
    hook = stopped_by(status)
    with transaction.atomic():
        first = replay_channel(admin, hook)
        second = elsewhere(replay_channel, admin, hook)
        wait_until_blocking()

    assert (first, second.result()) == (3, 0)
    deliver()
    assert len(receiver.requests) == 3 + 3


def test_a_retry_that_a_worker_is_claiming_is_left_to_it(admin, receiver, stopped_by, elsewhere):
    hook = stopped_by(503)
    with transaction.atomic():
        [claim] = queue.claim(channel_lane(hook.pk), Terms(), 1, timezone.now())
        replayed = elsewhere(replay_channel, admin, hook)
        wait_until_blocking()

    assert replayed.result() == 2
    deliver()
    assert [line.pk for line in lines_on(hook) if line.outcome != "delivered"] == [claim.line_id]
    assert len(receiver.requests) == 3 + 2


def test_a_retry_that_arrives_after_the_replay_has_counted_it_does_not_go_again(
    admin, receiver, stopped_by, elsewhere, monkeypatch
):
    hook, restart = stopped_by(503), replay.restart

    def restart_late(plan):
        assert plan.count == 3
        elsewhere(deliver).result()
        return restart(plan)

    monkeypatch.setattr(replay, "restart", restart_late)
    assert replay_channel(admin, hook) == 0
    deliver()
    assert len(receiver.requests) == 3 + 3
