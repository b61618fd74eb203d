from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from apps.delivery import ordering
from apps.delivery.courier import queue
from apps.delivery.courier.types import Terms
from apps.delivery.models import channel_lane
from tests.presets.managing import FAILED
from tests.presets.sending import advanced, bridge, preset, preset_lines, replay, routes, set_bridge
from tests.support.delivery import deliver
from tests.support.events import post


@pytest.fixture(autouse=True)
def chat(operator, receiver):
    return bridge("chat", receiver.url)


@pytest.fixture(autouse=True)
def pager(operator, receiver):
    return bridge("pager", receiver.url)


def due():
    return [line.address for line in preset_lines() if line.due_at]


def claim_and_die(channel):
    with transaction.atomic():
        assert len(queue.claim(channel_lane(channel.pk), Terms(), 10, timezone.now())) == 1


def test_a_target_is_tried_once_the_one_before_has_answered(workspace, receiver):
    preset("pager:a", "chat:b", "pager:c")
    receiver.answer(500)
    receiver.answer(400)
    post(workspace, FAILED)
    assert due() == ["a"]
    deliver()

    assert routes(receiver) == ["a", "b", "c"]
    assert [line.outcome for line in preset_lines()] == ["sending", "failed", "delivered"]


@pytest.mark.slow
def test_a_time_out_lets_the_next_target_go(as_operator, workspace, chat, receiver):
    set_bridge(chat, timeout_seconds=1)
    preset("chat:a", "pager:b")
    receiver.answer(delay=30)
    post(workspace, FAILED)
    deliver()

    assert advanced(as_operator) == [False, True]


def test_other_events_and_other_presets_do_not_wait(workspace, chat):
    preset("chat:a", "pager:b")
    preset("pager:x", "pager:y", name="other")
    post(workspace, FAILED, id="1")
    claim_and_die(chat)
    post(workspace, FAILED, id="2")
    deliver()

    assert [line.address for line in preset_lines() if line.outcome != "delivered"] == ["a", "b"]


def test_a_replay_keeps_the_order_around_a_delivered_target(as_operator, workspace, receiver):
    preset("pager:a", "chat:b", "chat:c", "pager:d")
    for status in (400, 200, 500, 400):
        receiver.answer(status)
    post(workspace, FAILED)
    deliver()

    assert (replay(as_operator), due()) == (3, ["a"])
    deliver()
    assert routes(receiver)[4:] == ["a", "c", "d"]


def test_a_replay_leaves_alone_what_is_being_sent_or_is_blocked(as_operator, workspace, chat):
    preset("chat:a", "pager:b")
    post(workspace, FAILED)
    claim_and_die(chat)

    assert (replay(as_operator), due()) == (0, ["a"])


@pytest.mark.parametrize(
    "targets",
    [
        ("chat:x", "pager:a", "pager:b"),
        ("pager:a", "chat:x", "chat:y", "pager:b"),
        ("chat:x", "chat:y", "pager:a", "chat:z", "pager:b", "chat:w"),
    ],
)
def test_suppression_neither_strands_nor_reorders_the_others(workspace, chat, receiver, targets):
    preset(*targets)
    post(workspace, FAILED)
    set_bridge(chat, notification_suppress=True)

    assert {line.reason for line in preset_lines() if line.channel_name == "chat"} == {"suppressed"}
    assert due() == ["a"]
    deliver()
    assert routes(receiver) == ["a", "b"]


def test_suppression_ends_the_wait_for_a_retry(as_operator, workspace, chat, receiver):
    preset("chat:a")
    receiver.answer(500)
    post(workspace, FAILED)
    deliver()
    set_bridge(chat, notification_suppress=True)

    assert (advanced(as_operator), due()) == ([True], [])


@pytest.mark.parametrize("close", [lambda chat: set_bridge(chat, enabled=False), lambda chat: chat.delete()])
def test_a_bridge_that_closes_while_lines_wait_is_stepped_over(as_operator, workspace, chat, receiver, close):
    preset("chat:x", "pager:a", "chat:y", "pager:b")
    post(workspace, FAILED)
    close(chat)
    deliver()

    assert (routes(receiver), advanced(as_operator)) == (["a", "b"], [True] * 4)


def test_a_crash_during_a_send_strands_nothing(workspace, chat, receiver, time_machine):
    preset("chat:a", "pager:b")
    post(workspace, FAILED)
    claim_and_die(chat)
    time_machine.move_to(timezone.now() + timedelta(minutes=1), tick=True)
    deliver()

    assert routes(receiver) == ["a", "b"]


def test_a_crash_between_two_targets_strands_nothing(workspace, receiver, time_machine, monkeypatch):
    def die(_):
        raise SystemExit

    preset("chat:a", "pager:b")
    post(workspace, FAILED)
    with monkeypatch.context() as patched:
        patched.setattr(ordering, "unblock", die)
        with pytest.raises(SystemExit):
            deliver()
    time_machine.move_to(timezone.now() + timedelta(minutes=1), tick=True)
    deliver()

    assert routes(receiver) == ["a", "a", "b"]
