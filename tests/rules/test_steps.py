"""An escalation in several steps and rounds, and steps that name a schedule."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from apps.alerts import services as alerts
from apps.delivery.models import Line
from apps.events.models import Alert, Event
from apps.inbox.models import Item
from apps.rules.models import Timer, Unsubscribed
from apps.rules.services import update_rule
from apps.workspaces.settings_version import settings_changed
from tests.support.alerts import FIRING, act, clear_all, fire, post_firing, post_resolve
from tests.support.clock import pass_time
from tests.support.muting import add_silence
from tests.support.people import add_member
from tests.support.rules import OFFICE_HOURS, add_rule, ledger, people, steps
from tests.support.schedules import add_schedule, on_call, rotation

NOBODY = {"from_event": ["absent"]}


@pytest.fixture
def dan(workspace):
    return add_member(workspace, "dan")


@pytest.fixture
def wait(clock):
    """Lets minutes pass, and returns whom rules have told so far as (minute, person, step, round)."""
    start = timezone.now()

    def wait(minutes):
        pass_time(clock, timezone.now() + timedelta(minutes=minutes))
        lines = Line.objects.filter(policy="rule", channel_name="in-app", event__name=FIRING).order_by("pk")
        return [
            ((one.created_at - start) // timedelta(minutes=1), one.recipient.username, one.step, one.round)
            for one in lines.filter(outcome="delivered") | lines.filter(reason="duplicate", step=0)
        ]

    return wait


@pytest.fixture
def pager(workspace, admin, member, dan):
    """Tells mara, then dan after five minutes, then ada ten minutes later."""

    def make(**more):
        escalation = steps((5, people(dan)), (10, people(admin)), **more)
        return add_rule(workspace, "Pager", FIRING, recipients=people(member), escalation=escalation)

    return make


def said():
    firing = Event.objects.filter(name=FIRING).earliest("uid")
    return [one["detail"] for one in firing.decisions if one.get("step")]


def test_each_step_goes_once_in_each_round_after_its_own_timeout(workspace, pager, wait):
    pager(repeat=1)
    post_firing(workspace)

    assert wait(600) == [
        (0, "mara", 0, 1),
        (5, "dan", 1, 1),
        (15, "ada", 2, 1),
        (20, "dan", 1, 2),
        (30, "ada", 2, 2),
    ]
    assert said()[-1] == "Nobody acknowledged in time, so it escalated to step 2 of round 2."
    assert not Timer.objects.exists()
    assert not Item.objects.exclude(escalates_at=None).exists()


@pytest.mark.usefixtures("with_email")
def test_a_step_goes_also_to_someone_whom_an_earlier_one_told(workspace, member, wait):
    escalation = steps((5, people(member)), (5, people(member)), repeat=1)
    add_rule(workspace, event=FIRING, recipients=people(member), channels=["email"], escalation=escalation)
    fired = post_firing(workspace)
    wait(60)

    assert ledger(fired, channel_name="email", policy="rule") == [("email", "mara", "sending")] * 5
    assert Item.objects.filter(event=fired.uid).count() == 1


@pytest.mark.parametrize(("seconds", "told_at"), [(300, [5]), (330, [5]), (3600, [5, 60])])
def test_the_steps_of_two_rules_are_one_page_only_if_they_go_together(
    workspace, member, dan, wait, seconds, told_at
):
    for timeout in (300, seconds):
        escalation = steps((timeout / 60, people(dan)))
        add_rule(workspace, event=FIRING, recipients=people(member), escalation=escalation)
    post_firing(workspace)

    assert [minute for minute, person, *_ in wait(600) if person == "dan"] == told_at


@pytest.mark.parametrize(("minute", "waves"), [(4, 1), (14, 2), (19, 3), (29, 4)])
@pytest.mark.parametrize("how", ["read", "resolved"])
def test_acknowledging_or_resolving_at_any_step_stops_the_rest(
    workspace, member, pager, wait, minute, waves, how
):
    pager(repeat=1)
    post_firing(workspace)
    wait(minute)
    assert Item.objects.get(recipient=member).escalates_at == timezone.now() + timedelta(minutes=1)
    clear_all(member) if how == "read" else post_resolve(workspace)

    assert (len(wait(600)), Timer.objects.count()) == (waves, 0)


def test_giving_it_back_starts_again_from_the_first_step(workspace, dan, pager, wait):
    pager()
    alert = fire(workspace)
    wait(16)
    act(alerts.acknowledge, dan, alert)
    act(alerts.give_back, dan, alert)

    assert wait(60)[3:] == [(21, "dan", 1, 1), (31, "ada", 2, 1)]


def test_a_silence_stops_it_between_steps_and_it_then_goes_on(workspace, admin, pager, wait):
    pager(repeat=1)
    post_firing(workspace)
    wait(6)
    add_silence(workspace, admin, ends_at=timezone.now() + timedelta(minutes=54))

    assert wait(600)[2:] == [(60, "ada", 2, 1), (65, "dan", 1, 2), (75, "ada", 2, 2)]


@pytest.mark.parametrize(("repeat", "rest"), [(0, []), (1, [(15, "dan", 1, 2)])])
def test_a_step_that_was_removed_meanwhile_is_passed_over(workspace, admin, pager, wait, repeat, rest):
    rule = pager()
    post_firing(workspace)
    wait(6)
    update_rule(admin, rule, {"escalation": steps((5, {"people": ["dan"]}), repeat=repeat)})

    assert (wait(600)[2:], Timer.objects.count()) == (rest, 0)


@pytest.mark.parametrize(
    ("order", "rest"),
    [
        (["ada"], [(15, "ada", 1, 1)]),
        (["ada", "dan"], [(15, "ada", 1, 1), (20, "dan", 2, 1)]),
        (["dan", "ada", "dan"], [(15, "ada", 2, 1), (20, "dan", 3, 1)]),
    ],
)
def test_a_step_that_has_yet_to_go_is_not_lost_by_moving_up(workspace, admin, pager, wait, order, rest):
    rule = pager()
    post_firing(workspace)
    wait(6)
    update_rule(admin, rule, {"escalation": steps(*((5, {"people": [name]}) for name in order))})

    assert wait(600)[2:] == rest


def test_a_wave_that_reaches_nobody_does_not_wait(workspace, admin, dan, wait):
    escalation = steps((5, NOBODY), (10, people(dan)), (15, people(admin)))
    add_rule(workspace, event=FIRING, recipients=NOBODY, escalation=escalation)
    post_firing(workspace, level="urgent")

    assert wait(60) == [(0, "dan", 2, 1), (15, "ada", 3, 1)]
    assert "The step before reached nobody, so it escalated at once to step 2." in said()
    assert not Event.objects.filter(name="system.nobody_told").exists()


def test_if_no_step_can_reach_anyone_they_keep_their_times_and_find_who_comes_on_call(workspace, dan, wait):
    from_half_past = on_call(add_schedule(workspace, rotation(dan, first_handover="2027-01-12T10:30")))
    escalation = steps((20, from_half_past), repeat=1)
    add_rule(workspace, event=FIRING, recipients=from_half_past, escalation=escalation)
    post_firing(workspace, level="urgent")

    assert wait(60) == [(40, "dan", 1, 2)]
    assert "anyone on call for Primary" in Event.objects.get(name="system.nobody_told").body


def test_each_step_tells_whoever_is_on_call_when_it_goes(workspace, admin, member, dan, wait):
    schedule = add_schedule(
        workspace, rotation(member, dan, first_handover="2027-01-12T09:03", shift_hours=1)
    )
    add_rule(workspace, event=FIRING, recipients=on_call(schedule), escalation=steps((5, on_call(schedule))))
    post_firing(workspace)

    assert wait(60) == [(0, "mara", 0, 1), (5, "dan", 1, 1)]
    assert Alert.objects.get().schedule_ids == [schedule.pk]


@pytest.mark.usefixtures("with_email")
def test_a_held_wave_is_for_whoever_is_on_call_when_the_window_opens(workspace, member, dan, after):
    schedule = add_schedule(
        workspace, rotation(member, dan, first_handover="2027-01-11T11:00", shift_hours=24)
    )
    window = OFFICE_HOURS | {"start": "12:00"}
    add_rule(workspace, event=FIRING, recipients=on_call(schedule), channels=["email"], window=window)
    fired = post_firing(workspace)
    after(hours=2)

    assert ledger(fired, policy="rule", channel_name="email") == [("email", "dan", "sending")]


@pytest.mark.usefixtures("with_email")
def test_unsubscribing_from_a_rule_does_not_cover_being_on_call(workspace, member, dan):
    recipients = on_call(add_schedule(workspace, rotation(member))) | people(dan)
    rule = add_rule(workspace, event=FIRING, recipients=recipients, channels=["email"])
    for person in (member, dan):
        Unsubscribed.objects.create(workspace=workspace, member=person.memberships.get(), rule=rule)
    settings_changed(workspace)

    assert ledger(post_firing(workspace), policy="rule", channel_name="email") == [
        ("email", "mara", "sending"),
        ("email", "dan", "unsubscribed"),
    ]


@pytest.mark.usefixtures("with_email")
def test_a_held_wave_that_met_a_silence_leaves_no_cooldown_though_its_reader_had_the_item(
    workspace, admin, wait
):
    window = OFFICE_HOURS | {"start": "12:00"}
    fields = {"recipients": people(admin), "channels": ["email"], "cooldown_seconds": 86400, "window": window}
    add_rule(workspace, event=FIRING, **fields)
    post_firing(workspace)
    wait(1)
    repeat = post_firing(workspace)
    starts_at = timezone.now() + timedelta(hours=1)
    add_silence(workspace, admin, starts_at=starts_at, ends_at=starts_at + timedelta(hours=2))
    wait(240)

    assert Event.objects.get(uid=repeat.uid).decisions[-1]["detail"] == "The rule fired."


def test_who_is_on_call_costs_an_event_no_query(workspace, member):
    def queries(recipients):
        rule = add_rule(workspace, event="stop.departed", recipients=recipients)
        post_firing(workspace, "warm", "stop.departed")
        with CaptureQueriesContext(connection) as captured:
            assert post_firing(workspace, f"van/{rule.pk}", "stop.departed").items == 1
        rule.delete()
        return len(captured)

    old = add_schedule(workspace, rotation(member, first_handover="1971-01-04T09:00", shift_hours=1))
    assert queries(on_call(old)) == queries(people(member))
