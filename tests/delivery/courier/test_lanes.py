from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from apps.delivery import ordering
from apps.delivery.answers import TryAgain
from apps.delivery.courier import queue, recording, results
from apps.delivery.courier.types import Terms
from apps.delivery.lanes import revive
from apps.delivery.models import channel_lane
from apps.worker.destinations import find_destinations
from tests.support.delivery import add_hook, deliver, lines_on, post_many
from tests.support.events import post, route


def outcomes(channel):
    return [line.outcome for line in lines_on(channel)]


def test_reviving_ends_the_pause_and_the_waits_of_that_lane_alone(workspace, hook, receiver):
    other = add_hook(workspace, receiver.url, "other")
    receiver.always(503, headers={"Retry-After": "3600"})
    post(workspace, "van.late")
    deliver()
    post(workspace, "van.later")
    receiver.always(200)

    assert revive([channel_lane(hook.pk)], timezone.now()) == 1
    deliver()
    assert (outcomes(hook), outcomes(other)) == (["delivered"] * 2, ["sending"] * 2)


def test_reviving_leaves_a_line_that_is_being_tried_and_one_that_waits_behind_it(workspace, hook, receiver):
    route(workspace, "alerts", hook)
    post(workspace, "alert.firing", subject="db")
    with transaction.atomic():
        queue.claim(channel_lane(hook.pk), Terms(), 1, timezone.now())
    post(workspace, "alert.resolved", subject="db")

    assert revive([channel_lane(hook.pk)], timezone.now()) == 0
    deliver()
    assert (outcomes(hook), receiver.requests) == (["sending"] * 2, [])


def test_an_answer_from_before_the_mending_earns_no_pause_and_no_wait(workspace, hook, receiver):
    post(workspace, "van.late")
    lane = channel_lane(hook.pk)
    with transaction.atomic():
        [claim] = queue.claim(lane, Terms(), 1, began := timezone.now())
    revive([lane], timezone.now())
    result = results.of_attempt(claim, TryAgain(pause_seconds=3600), results.STANDARD_WAITS, began, 0)
    recording.record_apart([(find_destinations([lane])[lane], result)], ordering)

    deliver()
    assert outcomes(hook) == ["delivered"]


def fail_for_six_minutes(workspace, receiver, clock):
    """The line's next try is then half an hour away."""
    receiver.always(503)
    post(workspace, "van.late")
    for wait in (0, 6, 67, 265):
        clock.shift(wait)
        deliver()
    receiver.always(200)


def test_a_delivery_after_a_run_of_failures_makes_the_retries_due(workspace, hook, receiver, clock):
    fail_for_six_minutes(workspace, receiver, clock)
    post(workspace, "van.later")
    deliver()
    assert outcomes(hook) == ["delivered"] * 2


def test_deliveries_bring_retries_forward_once_in_five_minutes(workspace, hook, receiver, clock):
    fail_for_six_minutes(workspace, receiver, clock)
    receiver.answer(200)
    receiver.answer(503)
    for _ in range(3):
        post(workspace, "van.later")
        deliver()
    assert [line.attempts for line in lines_on(hook)] == [5, 1, 1, 1]

    clock.shift(301)
    deliver()
    assert outcomes(hook) == ["delivered"] * 4


@pytest.mark.slow
def test_retries_that_were_brought_forward_do_not_use_up_a_lines_time(workspace, hook, receiver, clock):
    receiver.always(503)
    post(workspace, "van.late")
    for _ in range(10):
        revive([channel_lane(hook.pk)], timezone.now())
        deliver()
    assert [(line.outcome, line.attempts) for line in lines_on(hook)] == [("sending", 10)]

    clock.shift(timedelta(hours=18))
    deliver()
    assert outcomes(hook) == ["failed"]


def test_a_delivery_beside_a_retry_after_does_not_end_the_pause(workspace, hook, receiver):
    receiver.answer(429, headers={"Retry-After": "600"})
    receiver.answer(200, delay=0.1)
    post_many(workspace, 2)
    deliver()
    post(workspace, "van.later")
    deliver()
    assert len(receiver.requests) == 2
