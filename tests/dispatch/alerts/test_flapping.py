import pytest

from apps.alerts.services import acknowledge
from apps.events.models import Alert, Event
from tests.support.alerts import add_paging_rule, from_alertmanager, heard, post_firing, post_resolve, states
from tests.support.delivery import add_hook
from tests.support.routes import add_route, to_channel

CYCLE = ["firing", "resolved"]


@pytest.fixture
def cycle(workspace, after):
    def cycle(times, minutes=1):
        for _ in range(times):
            for send, status, end in ((post_firing, "firing", None), (post_resolve, "resolved", 5)):
                send(workspace, **from_alertmanager(status, 0, end))
                after(minutes=minutes)

    return cycle


def test_six_cycles_are_six_messages_and_the_third_start_says_why(workspace, admin, cycle, after):
    cycle(6)
    assert (states(), heard("email", admin)) == (["resolved", "resolved", "open"], [*CYCLE * 2, "firing"])
    assert [event.headline for event in Event.objects.filter(flapping=True)] == ["Flapping: Alert firing"]

    after(minutes=8, seconds=59)
    assert states()[-1] == "open"
    after(seconds=1)
    assert (states(), heard("email", admin)) == (["resolved"] * 3, CYCLE * 3)


def test_a_third_start_after_half_an_hour_is_no_flapping(admin, cycle):
    cycle(4, minutes=8)

    assert (heard("email", admin), Alert.objects.filter(flapping=True).count()) == (CYCLE * 4, 0)


def test_one_that_ends_up_firing_stays_open(workspace, admin, cycle, after):
    cycle(3)
    assert post_firing(workspace, **from_alertmanager("firing", 0)).status == "accepted"
    after(hours=1)

    assert (states()[-1], heard("email", admin)[-1]) == ("open", "firing")
    assert post_firing(workspace, **from_alertmanager("firing", 0)).status == "duplicate"


def test_a_repeated_resolve_does_not_put_the_end_off(workspace, cycle, after):
    cycle(3)
    after(minutes=8)
    post_resolve(workspace)
    after(minutes=1)

    assert states()[-1] == "resolved"


def test_its_escalation_goes_on(workspace, admin, member, cycle):
    add_paging_rule(workspace, [admin], [member])
    cycle(6)

    assert heard("in-app", member) == ["firing!"]


def test_its_holder_keeps_it(workspace, admin, cycle):
    cycle(3)
    acknowledge(admin.memberships.get(), Alert.objects.get(flapping=True).pk)
    cycle(2)

    assert states()[-1] == "acknowledged"


def test_a_route_sees_every_event_once(workspace, admin, cycle, after):
    add_route(admin, workspace, to_channel(add_hook(workspace, "http://127.0.0.1:9/")), name="alert.*")
    cycle(6)
    after(minutes=10)

    assert heard("ops") == CYCLE * 6


def test_a_higher_level_gets_through(workspace, admin, cycle):
    cycle(3)
    post_firing(workspace, level="urgent")

    assert heard("email", admin) == [*CYCLE * 2, "firing", "firing"]
