"""Who is next on an alert's page, and the waves in its timeline."""

from datetime import timedelta

import pytest
from django.utils import timezone

from apps.rules.services import update_rule
from tests.alerts.pages.reading import ALERTS, break_down, read
from tests.support.people import API
from tests.support.rules import add_rule, people, steps
from tests.support.schedules import add_override, add_schedule, on_call


@pytest.fixture
def primary(workspace, clock):
    """Nobody is on call."""
    return add_schedule(workspace)


@pytest.fixture
def pager(workspace, admin, member, primary):
    later = steps((5, on_call(primary)), (10, people(admin)), repeat=2)
    return add_rule(workspace, "Pager", recipients=people(member), escalation=later)


@pytest.fixture
def alert(workspace, pager):
    return break_down(workspace)


@pytest.fixture
def _bob_takes_over(primary, bob):
    add_override(primary, bob, timezone.now() + timedelta(minutes=2), timezone.now() + timedelta(days=1))


@pytest.mark.usefixtures("_bob_takes_over")
def test_it_names_who_will_be_on_call_by_then_and_the_steps_after(member, as_member, alert):
    assert (
        "escalates this to bob (on call for Primary) at 10:05. Step 2 at 10:15: ada "
        "Step 1 of round 2 at 10:20: bob (on call for Primary) Step 2 of round 2 at 10:30: ada "
        "And 2 more steps"
    ) in read(member, f"/alerts/{alert.pk}")
    assert "Escalates 10:05 to bob (on call for Primary)" in read(member, ALERTS)
    assert as_member.get(f"{API}/alerts/{alert.pk}").json()["escalations"][0]["to"].startswith("bob")


@pytest.mark.slow
def test_it_says_that_nobody_will_be_on_call_and_that_the_next_step_will_not_wait(member, alert, after):
    page = f"/alerts/{alert.pk}"
    assert "to nobody (no one will be on call for Primary) at 10:05. Step 2 at 10:05: ada" in read(
        member, page
    )
    for _ in range(2):
        after(minutes=2.5)
    after(seconds=0)
    assert "escalated it to step 2. In the inbox: ada" in read(member, page)


@pytest.mark.slow
@pytest.mark.usefixtures("_bob_takes_over")
def test_the_timeline_has_each_wave_of_each_rule_apart(workspace, admin, member, pager, after):
    add_rule(workspace, "Plain", recipients=people(member), escalation=steps((5, people(member))))
    alert = break_down(workspace)
    for minutes in (5, 10, 5):
        after(minutes=minutes)
    page = read(member, f"/alerts/{alert.pk}")
    assert "“Plain” escalated it. In the inbox: mara" in page
    waves = ("step 1 of round 2. In the inbox: bob", "step 2. In the inbox: ada", "step 1. In the inbox: bob")
    places = [page.index(f"“Pager” escalated it to {wave}") for wave in waves]
    assert places == sorted(places)


def test_it_follows_an_edit_that_removes_the_next_step(admin, member, pager, alert, after):
    after(minutes=5)
    update_rule(admin, pager, {"escalation": {"timeout_seconds": 60, "recipients": {"people": ["mara"]}}})
    assert "escalates this" not in read(member, f"/alerts/{alert.pk}")
