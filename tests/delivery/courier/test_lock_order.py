"""A round locks lanes' rows in the order of their keys, so that two workers cannot deadlock."""

import pytest
from django.db import connection, transaction
from django.utils import timezone

from apps.delivery import ordering
from apps.delivery.answers import TryAgain
from apps.delivery.courier import results
from apps.delivery.courier.rounds import Rounds
from apps.delivery.models import Lane, Line, channel_lane
from apps.dispatch.due.runs import start_runs
from apps.worker.destinations import find_destinations
from tests.support.delivery import add_hook
from tests.support.events import post
from tests.support.locks import wait_until_blocking
from tests.support.routes import add_automation, add_route, to_agent

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.skipif(connection.vendor != "postgresql", reason="Only PostgreSQL locks single rows."),
]


@pytest.fixture
def hooks(workspace, admin, receiver, settings):
    """Two webhooks with a rate, in the order of their lanes' keys."""
    settings.EMAIL = None
    made = [add_hook(workspace, receiver.url, name, rate_per_second=10) for name in ("one", "two")]
    Lane.objects.bulk_create(Lane(key=channel_lane(hook.pk)) for hook in made)
    return sorted(made, key=lambda hook: channel_lane(hook.pk))


def lock_in_order_during(rounds, hooks, elsewhere):
    """Act as another worker. If the round holds the second row while it waits for the first, this raises."""
    first, second = (Lane.objects.filter(key=channel_lane(hook.pk)) for hook in hooks)
    with transaction.atomic():
        first.select_for_update().get()
        running = elsewhere(rounds.run, claiming=True)
        wait_until_blocking()
        second.select_for_update(nowait=True).get()
    running.result()


def test_a_run_takes_its_rate_slot_in_the_order_of_its_channel(workspace, admin, hooks, elsewhere):
    add_route(admin, workspace, to_agent(add_automation(admin, workspace, channel=hooks[1], batch_seconds=0)))
    post(workspace, "van.late")
    start_runs()
    sends = []
    lock_in_order_during(Rounds(find_destinations, ordering, sends.extend), hooks, elsewhere)
    assert sorted(destination.lane.partition(":")[0] for destination, _ in sends) == ["automation", "channel"]


def test_a_failure_in_one_lane_is_not_written_before_an_earlier_lanes_rate_slot(workspace, hooks, elsewhere):
    sends, now = [], timezone.now()
    rounds = Rounds(find_destinations, ordering, sends.extend)
    post(workspace, "van.late")
    early = Line.objects.filter(channel=hooks[0])
    early.update(due_at=None)
    rounds.run(claiming=True)
    [(destination, send)] = sends
    rounds.take_in([(destination, results.of_attempt(send.claims[0], TryAgain(), send.waits, now, 0))])
    early.update(due_at=now)

    lock_in_order_during(rounds, hooks, elsewhere)
    assert Lane.objects.exclude(failing_since=None).get().key == channel_lane(hooks[1].pk)
