import asyncio
import threading
from datetime import timedelta
from itertools import pairwise

import pytest
from django.db import OperationalError, connection, transaction
from django.utils import timezone

from apps.delivery import guard
from apps.delivery.answers import Failed
from apps.delivery.courier import courier as pace
from apps.delivery.courier import queue, results, slots
from apps.delivery.courier.slots import DEVICE_SLOTS, FIRST_WINDOW, SHARED_SLOTS, Slots
from apps.delivery.courier.types import Terms
from apps.delivery.models import Device, Line, channel_lane
from apps.workspaces.models import Member, Person
from tests.support.delivery import (
    add_hook,
    deliver,
    draining,
    lines_on,
    new_courier,
    post_many,
    seconds_until,
)
from tests.support.events import post
from tests.support.installation import eventually
from tests.support.people import add_workspace
from tests.support.push import Reader
from tests.support.rules import BREAKDOWN, add_rule, people

threaded = pytest.mark.django_db(transaction=True)


def claim_and_die(channel):
    with transaction.atomic():
        return queue.claim(channel_lane(channel.pk), Terms(), 10, timezone.now())


def test_an_idle_courier_makes_one_read(db, django_assert_num_queries):
    with django_assert_num_queries(1):
        deliver()


def test_a_dead_workers_line_resumes_with_its_count_once_the_lease_ends(
    workspace, hook, receiver, time_machine
):
    post(workspace, "van.late")
    [lost] = claim_and_die(hook)
    deliver()
    assert receiver.requests == []

    time_machine.move_to(timezone.now() + timedelta(seconds=16))
    deliver()
    late = results.of_attempt(lost, Failed(), (), timezone.now(), 0)
    assert queue.record([late]) == set()

    [line] = lines_on(hook)
    assert (line.outcome, line.attempts) == ("delivered", 2)
    assert [attempt["result"] for attempt in line.history] == ["interrupted", "delivered"]


def test_a_rate_spaces_the_claims_and_drain_waits_for_them(workspace, admin, receiver):
    hook = add_hook(workspace, receiver.url, rate_per_second=10)
    post_many(workspace, 3)
    started = timezone.now()
    deliver()

    lines = lines_on(hook)
    assert [line.outcome for line in lines] == ["delivered"] * 3
    assert lines[-1].settled_at - started >= timedelta(seconds=0.2)
    assert all(first.settled_at < second.settled_at for first, second in pairwise(lines))


def test_a_rate_holds_across_workers(workspace, admin, receiver):
    add_hook(workspace, receiver.url, rate_per_second=0.1)
    post_many(workspace, 3)
    deliver()
    deliver()
    assert len(receiver.requests) == 1


def test_drain_returns_when_the_clock_stands_still(workspace, admin, receiver, time_machine):
    time_machine.move_to(timezone.now(), tick=False)
    add_hook(workspace, receiver.url, rate_per_second=10)
    post_many(workspace, 2)
    deliver()
    assert len(receiver.requests) == 1


@pytest.mark.slow
def test_results_outlast_a_database_outage(workspace, hook, receiver, transactional_db):
    outage = iter(range(1))

    def fail_once(execute, sql, *rest):
        if "SET outcome" in sql and next(outage, None) is not None:
            connection.connection.close()
            raise OperationalError("the connection was lost")
        return execute(sql, *rest)

    post(workspace, "van.late")
    with connection.execute_wrapper(fail_once):
        deliver()

    assert next(outage, None) is None
    assert [(line.outcome, line.attempts) for line in lines_on(hook)] == [("delivered", 1)]
    assert len(receiver.requests) == 1


def test_an_outage_between_claim_and_send_costs_no_attempt(workspace, hook, receiver, transactional_db):
    def fail_twice(execute, sql, *rest):
        if len(statements) == 1 or (not statements and "FROM events_event" in sql):
            statements.append(sql)
            raise OperationalError("the connection was lost")
        return execute(sql, *rest)

    statements = []
    post(workspace, "van.late")
    with connection.execute_wrapper(fail_twice):
        deliver()
    deliver()

    assert len(statements) == 2
    assert [(line.outcome, line.attempts, len(line.history)) for line in lines_on(hook)] == [
        ("delivered", 1, 1)
    ]


def test_a_line_that_another_worker_took_while_it_was_being_prepared_is_not_sent(
    workspace, hook, receiver, clock
):
    def stall_once(execute, sql, *rest):
        if "FROM events_event" in sql and next(stall, None):
            clock.shift(16)
            deliver()
        return execute(sql, *rest)

    stall = iter([True])
    post(workspace, "van.late")
    with connection.execute_wrapper(stall_once):
        deliver()
    assert ([line.outcome for line in lines_on(hook)], len(receiver.requests)) == (["delivered"], 1)


@threaded
@pytest.mark.slow
def test_three_workers_send_each_line_once(workspace, hook, receiver):
    post_many(workspace, 200)
    with draining(new_courier(), new_courier(), new_courier()):
        pass

    assert len({request.headers["webhook-id"] for request in receiver.requests}) == 200
    assert len(receiver.requests) == 200
    assert {(line.outcome, line.attempts) for line in lines_on(hook)} == {("delivered", 1)}


@threaded
def test_a_stuck_receiver_holds_up_no_other(workspace, hook, receiver, make_receiver):
    stuck, release = make_receiver(), threading.Event()
    stuck.always(body=lambda _: str(release.wait(20)))
    add_hook(workspace, stuck.url, "stuck", timeout_seconds=30)
    post_many(workspace, 60)
    courier = new_courier()
    with draining(courier):
        receiver.wait_for(60)
        post(workspace, "van.later")
        # Another thread is draining, so this only pokes it.
        courier.drain()
        receiver.wait_for(61)
        assert len(stuck.wait_for(FIRST_WINDOW)) == FIRST_WINDOW
        release.set()
    assert len(stuck.requests) == 61


@pytest.mark.slow
@threaded
def test_stop_finishes_the_sends_under_way_and_claims_no_more(workspace, hook, receiver):
    receiver.always(delay=0.5)
    post_many(workspace, 200)
    courier = new_courier()
    with draining(courier):
        receiver.wait_for(1)
        courier.stop()

    assert Line.objects.filter(channel=hook, outcome="delivered").count() == len(receiver.requests) < 200
    assert not Line.objects.filter(outcome="sending", attempts__gt=0).exists()


@pytest.mark.slow
@threaded
def test_a_send_that_outlasts_its_lease_keeps_its_line(workspace, hook, receiver, clock):
    release = threading.Event()
    receiver.always(body=lambda _: str(release.wait(20)))
    post(workspace, "van.late")
    with draining(new_courier()):
        receiver.wait_for(1)
        for _ in range(3):
            clock.shift(8)
            eventually(lambda: seconds_until(lines_on(hook)[0].due_at) > 8, 5)
            deliver()
        release.set()

    assert [(line.outcome, line.attempts) for line in lines_on(hook)] == [("delivered", 1)]
    assert len(receiver.requests) == 1


@threaded
def test_stop_cuts_short_a_send_that_takes_too_long(workspace, hook, receiver, monkeypatch):
    monkeypatch.setattr(pace, "STOP_SECONDS", 0.05)
    receiver.always(delay=20)
    post(workspace, "van.late")
    courier = new_courier()
    with draining(courier):
        receiver.wait_for(1)
        courier.stop()

    [line] = lines_on(hook)
    assert (line.retrying, line.why) == (True, "The worker stopped before the receiver answered.")


@pytest.fixture
def crowd(workspace, make_receiver):
    """A push service for 300 members' devices, all of whom a rule names."""
    service, keys = make_receiver(), Reader().keys
    members = Person.objects.bulk_create(Person(username=f"member{number}") for number in range(300))
    Member.objects.bulk_create(Member(workspace=workspace, person=one, role="member") for one in members)
    Device.objects.bulk_create(
        Device(person=one, endpoint=f"{service.url}/{one.pk}", endpoint_digest=one.pk, keys=keys)
        for one in members
    )
    add_rule(workspace, recipients=people(*members), channels=["push"])
    return service


@pytest.mark.slow
@threaded
def test_two_workers_push_to_each_device_once(workspace, crowd):
    post(workspace, BREAKDOWN)
    with draining(new_courier(), new_courier()):
        pass

    assert len({request.path for request in crowd.requests}) == len(crowd.requests) == 300
    assert {(line.outcome, line.attempts) for line in lines_on("push")} == {("delivered", 1)}


@pytest.mark.slow
@threaded
def test_a_stuck_broadcast_has_bounded_sockets_and_holds_up_nobody(
    workspace, admin, crowd, stranger, receiver, make_device
):
    elsewhere, release = add_workspace("elsewhere"), threading.Event()
    phones = make_device(stranger), make_device(admin)
    add_hook(elsewhere, receiver.url)
    add_rule(elsewhere, recipients=people(stranger), channels=["push"])
    add_rule(workspace, "Alerts", "alert.firing", recipients=people(admin), channels=["push"])
    workspace.channels.update(timeout_seconds=60)
    crowd.always(body=lambda _: str(release.wait(60)))
    post(workspace, BREAKDOWN, level="info")
    with draining(new_courier()):
        crowd.wait_for(DEVICE_SLOTS // 2, 30)
        post(elsewhere, "van.late")
        post(elsewhere, BREAKDOWN, level="info")
        post(workspace, "alert.firing", level="urgent")
        for other in (receiver, *phones):
            other.wait_for(1)
        under_way = len(crowd.requests)
        claimed = Line.objects.filter(event__name=BREAKDOWN, workspace=workspace, attempts=1).count()
        release.set()

    assert under_way == claimed == DEVICE_SLOTS // 2
    assert len(crowd.requests) == 300


def test_devices_are_reached_though_every_look_at_them_is_slow(workspace, member, make_device, monkeypatch):
    monkeypatch.setattr(slots, "SLOW_LOOK_SECONDS", 0)
    monkeypatch.setattr(slots, "REST_FACTOR", 200)
    phone, courier = make_device(member), new_courier()
    add_rule(workspace, recipients=people(member), channels=["push"])
    courier.drain()
    post(workspace, BREAKDOWN)
    courier.drain()
    courier.stop()
    assert len(phone.messages) == 1


def test_connections_are_kept_alive_to_a_bounded_number_of_hosts(make_receiver, monkeypatch):
    monkeypatch.setattr(guard, "MOST_HOSTS_KEPT_ALIVE", 1)
    receivers = [make_receiver(), make_receiver()]

    async def post_twice_to_each():
        async with guard.Outbound() as outbound:
            for one in receivers * 2:
                await outbound.post(one.url, b"", {})

    asyncio.run(post_twice_to_each())
    assert [len({request.client_port for request in one.requests}) for one in receivers] == [1, 2]


def test_slow_lanes_never_take_every_slot():
    slots, taken = Slots(), 0
    for lane in map(str, range(1000)):
        room = slots.room(lane)
        assert room >= 1
        slots.take(lane, room, 256)
        taken += room
    assert taken <= SHARED_SLOTS + 1000


def test_a_window_widens_with_answers_and_narrows_with_trouble():
    slots = Slots()

    def room_after_a_full_window(struggling):
        room = slots.room("lane")
        slots.take("lane", room, 256)
        for _ in range(room):
            slots.give_back("lane", struggling=struggling)
        return slots.room("lane")

    assert [room_after_a_full_window(False) for _ in range(5)] == [32, 64, 128, 256, 256]
    assert room_after_a_full_window(True) == 1
    assert slots.is_failing("lane")
    assert room_after_a_full_window(False) == 2
    assert not slots.is_failing("lane")


def test_a_lane_that_sends_one_at_a_time_is_not_failing():
    slots = Slots()
    slots.take("lane", 1, most=1)
    slots.give_back("lane", struggling=False)
    assert not slots.is_failing("lane")
