"""A rule finds its recipients when its wave goes, and the admins hear if an urgent one finds nobody."""

import pytest

from apps.events.models import Event, Responder
from apps.rules.models import Timer
from apps.rules.services import delete_rule, update_rule
from apps.workspaces.members import update_member
from apps.workspaces.teams import create_team
from tests.support.alerts import heard, post_firing
from tests.support.delivery import add_hook
from tests.support.muting import add_silence
from tests.support.people import add_member
from tests.support.rules import OFFICE_HOURS, add_rule, ledger, people

FROM_NOON = {**OFFICE_HOURS, "start": "12:00"}


@pytest.fixture
def on_call(workspace, admin):
    """The recipients of a team that has no members yet."""
    return {"teams": [create_team(admin, workspace, "on-call").pk]}


@pytest.fixture
def put(admin):
    return lambda person, *teams: update_member(admin, person.memberships.get(), teams=list(teams))


def warnings():
    return list(Event.objects.filter(name="system.nobody_told").values_list("body", flat=True))


def test_a_held_wave_goes_to_the_team_as_it_is_when_the_window_opens(workspace, member, on_call, put, after):
    add_rule(workspace, event="alert.firing", recipients=on_call, channels=["email"], window=FROM_NOON)
    put(member, "on-call")
    fired = post_firing(workspace)
    put(member)
    put(newcomer := add_member(workspace, "noor"), "on-call")
    after(hours=2)

    assert ledger(fired, policy="rule", channel_name="email") == [
        ("email", "mara", "no_longer_named"),
        ("email", "noor", "sending"),
    ]
    assert [one.person for one in Responder.objects.filter(paged=True)] == [newcomer]
    assert not Timer.objects.exists()


def test_a_team_that_was_empty_is_told_if_it_has_been_filled_by_then(workspace, member, on_call, put, after):
    add_rule(workspace, event="alert.firing", recipients=on_call, window=FROM_NOON)
    post_firing(workspace, level="urgent")
    put(member, "on-call")
    after(hours=2)

    assert (heard("in-app", member), warnings()) == (["firing"], [])


def test_the_admins_hear_why_an_urgent_alert_reached_nobody(workspace, admin, on_call, after):
    add_rule(workspace, "Pager", "alert.firing", recipients=on_call)
    post_firing(workspace, level="attention")
    after(seconds=1)
    assert warnings() == []

    post_firing(workspace, "other", level="urgent")
    after(seconds=1)
    [body] = warnings()
    assert "Pager" in body
    assert heard("email", admin)[-1] == "nobody_told"


def test_a_storm_of_them_is_one_mail(workspace, admin, on_call, after):
    add_rule(workspace, event="alert.firing", recipients=on_call)
    for number in range(3):
        post_firing(workspace, f"disk/{number}", level="urgent")
    after(seconds=1)

    assert heard("email", admin).count("nobody_told") == 1


@pytest.mark.parametrize(
    ("first", "second", "at_once", "in_the_end"),
    [(False, False, 1, 1), (False, True, 0, 0), (True, False, 0, 1)],
)
def test_they_hear_as_soon_as_no_step_is_left_that_can_reach_anyone(
    workspace, member, on_call, after, first, second, at_once, in_the_end
):
    recipients, later = (people(member) if reaches else on_call for reaches in (first, second))
    escalation = {"timeout_seconds": 300, "recipients": later}
    add_rule(workspace, event="alert.firing", recipients=recipients, escalation=escalation)
    post_firing(workspace, level="urgent")
    after(seconds=1)
    assert len(warnings()) == at_once

    after(minutes=5)
    assert len(warnings()) == in_the_end


@pytest.mark.parametrize("first_reaches", [False, True])
@pytest.mark.parametrize("change", [{"escalation": None}, {"enabled": False}, None])
def test_they_hear_when_the_only_step_that_could_reach_anyone_is_called_off(
    workspace, admin, member, on_call, after, change, first_reaches
):
    first = people(member) if first_reaches else on_call
    escalation = {"timeout_seconds": 300, "recipients": people(member)}
    rule = add_rule(workspace, "Pager", "alert.firing", recipients=first, escalation=escalation)
    post_firing(workspace, level="urgent")
    if change:
        update_rule(admin, rule, change)
    else:
        delete_rule(admin, rule)
    after(seconds=1)

    assert ["“Pager”" in body and "on-call" in body for body in warnings()] == [True] * (not first_reaches)


@pytest.mark.parametrize(("enabled", "expected"), [(True, 0), (False, 1)])
def test_a_team_channel_counts_unless_it_is_off(workspace, after, enabled, expected):
    hook = add_hook(workspace, "http://127.0.0.1:9/", enabled=enabled)
    add_rule(workspace, event="alert.firing", channels=[hook])
    post_firing(workspace, level="urgent")
    after(seconds=1)

    assert ["turned off" in body for body in warnings()] == [True] * expected


def test_a_silence_is_someones_choice_until_it_ends(workspace, admin, on_call, after):
    add_rule(workspace, event="alert.firing", recipients=on_call)
    add_silence(workspace, admin, name="alert.*")
    post_firing(workspace, level="urgent")
    after(minutes=59)
    assert warnings() == []

    after(minutes=1)
    assert len(warnings()) == 1


def test_the_warning_never_causes_another(workspace, on_call, after):
    for name in ("alert.firing", "system.nobody_told"):
        add_rule(workspace, event=name, escalation={"timeout_seconds": 60, "recipients": on_call})
    post_firing(workspace, level="urgent")
    for _ in range(3):
        after(minutes=1)

    assert len(warnings()) == 1
