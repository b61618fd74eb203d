"""What Explain, a member's reasons and the timeline say of steps, of who is on call and of phones."""

from datetime import timedelta

import pytest
from django.utils import timezone

from apps.alerts import services as alerts
from apps.events.models import Event
from apps.explain.pages import tables
from apps.explain.question import Question, made_up
from apps.explain.services import Asker, explain, find_event, what_happened
from apps.explain.timeline import timeline_of
from tests.support.clock import pass_time
from tests.support.events import post
from tests.support.people import API, add_member, client_of
from tests.support.phone import add_gateway, add_phone
from tests.support.rules import BREAKDOWN, OFFICE_HOURS, add_rule, people, steps
from tests.support.schedules import add_override, add_schedule, on_call, rotation


@pytest.fixture
def dan(workspace):
    return add_member(workspace, "dan")


@pytest.fixture
def primary(workspace, member, dan):
    """It is 20:00. dan is on call until 20:10, then mara for an hour, and so on in alternation."""
    return add_schedule(workspace, rotation(dan, member, first_handover="2027-01-12T19:10", shift_hours=1))


@pytest.fixture
def why(workspace):
    """What the rules decided about a person, each as its step, its reason, its time and its sentence."""

    def why(person, uid):
        asker = Asker.enter(person, workspace, only_themselves=True)
        decisions = what_happened(asker, find_event(asker, uid)).decisions
        return [
            (one.get("step", 0), one["reason"], one.get("at", "")[11:16], one["detail"])
            for one in decisions
            if one["policy"] == "rule"
        ]

    return why


@pytest.fixture
def wait(clock):
    return lambda **span: pass_time(clock, timezone.now() + timedelta(**span))


def test_one_who_was_not_on_call_is_told_who_was(workspace, member, dan, primary, why):
    add_rule(workspace, recipients=on_call(primary))
    uid = post(workspace, BREAKDOWN).uid

    assert why(member, uid) == [
        (0, "not_on_call", "20:00", "You were not on call for Primary then: dan was.")
    ]
    assert why(dan, uid) == [(0, None, "", "The rule fired. It named you. You were on call for Primary.")]
    outside = client_of(add_member(workspace, "bo")).post(f"{API}/explain", {"uid": uid})
    assert outside.status_code == 404


def test_an_override_moves_what_is_held_and_both_people_hear_so(workspace, member, dan, primary, why, wait):
    add_rule(workspace, recipients=on_call(primary), window=OFFICE_HOURS)
    uid = post(workspace, BREAKDOWN).uid
    add_override(primary, dan, timezone.now(), timezone.now() + timedelta(days=1))
    assert why(member, uid)[-1][1:] == (
        "not_on_call",
        "07:00",
        "You will not be on call for Primary then: dan will be.",
    )
    assert why(dan, uid)[-1][1:3] == ("not_yet", "07:00")

    wait(hours=12)
    assert why(member, uid)[-1][3].endswith(
        "no longer named you. You were not on call for Primary then: dan was."
    )
    assert why(dan, uid)[-1][3].endswith("did when its window opened. You were on call for Primary.")


def test_each_step_asks_who_is_on_call_at_its_own_time(workspace, admin, member, primary, why, wait):
    escalation = steps((5, on_call(primary)), (10, on_call(primary)), repeat=1)
    add_rule(workspace, recipients=people(admin), escalation=escalation)
    uid = post(workspace, BREAKDOWN).uid
    assert [one[:3] for one in why(member, uid)] == [(2, "not_yet", "20:15")]

    wait(minutes=16)
    alerts.acknowledge(workspace.members.get(person=admin), uid)
    assert [one[:3] for one in why(member, uid)] == [
        (1, "not_on_call", "20:05"),
        (2, None, "20:15"),
        (1, "acknowledged", "20:16"),
    ]
    assert why(member, uid)[-1][3].startswith(
        "The rest of the escalation, which names your schedule, did not"
    )
    last = Event.objects.get(uid=uid).decisions[-1]
    assert last["detail"] == "ada acknowledged in time, so it escalated no further."


def test_one_who_may_not_see_the_alert_does_not_learn_how_far_it_went(
    workspace, admin, member, primary, why, wait
):
    add_rule(workspace, recipients=people(admin), escalation=steps((5, on_call(primary))))
    uid = post(workspace, BREAKDOWN).uid
    wait(minutes=1)
    alerts.acknowledge(workspace.members.get(person=admin), uid)
    wait(minutes=5)

    assert why(member, uid) == [
        (1, "not_on_call", "20:05", "You were not on call for Primary then: dan was.")
    ]


def test_a_step_that_will_not_wait_is_announced_for_its_true_time(workspace, admin, member, why, wait):
    escalation = steps((5, {"from_event": ["absent"]}), (30, people(member)))
    add_rule(workspace, recipients=people(admin), escalation=escalation)
    uid = post(workspace, BREAKDOWN).uid
    assert why(member, uid)[0][:3] == (2, "not_yet", "20:05")

    wait(minutes=5)
    assert why(member, uid)[0][3] == "The step before reached nobody, so it escalated to you at once."


def test_a_hundred_waves_are_one_row_for_each_step(workspace, admin, member):
    add_rule(workspace, recipients=people(admin), escalation=steps(*[(1, people(member))] * 10, repeat=9))
    answer = explain(Asker.enter(admin, workspace), Question(made_up({"name": BREAKDOWN})))
    shown = tables.foreseen(answer)

    (rows,) = (block.rows for block in shown.blocks if block.names == ["mara"])
    assert [(row.step, row.again.times) for row in rows] == [(step, 9) for step in range(1, 11)]
    assert rows[-1].again.until == timezone.now() + timedelta(minutes=100)
    assert [one["again"].times for one in shown.decisions if "step" in one] == [9] * 10


def test_the_api_gives_the_step_and_round_of_lines_and_decisions(workspace, admin, as_admin, member, wait):
    add_rule(workspace, recipients=people(admin), escalation=steps((5, people(member)), repeat=1))
    answer = as_admin.post(f"{API}/explain", {"event": {"name": BREAKDOWN}}).json()
    uid = post(workspace, BREAKDOWN).uid
    wait(minutes=10)
    stored = as_admin.get(f"{API}/events/{uid}").json()

    for rows in (answer["deliveries"], answer["decisions"], stored["decisions"]):
        waves = [(one["step"], one["round"]) for one in rows if one["policy"] == "rule"]
        assert waves == [(0, 1), (1, 1), (1, 2)]


@pytest.mark.parametrize(
    ("at", "status"),
    [
        ("0001-01-01T00:00:00Z", 400),
        ("2000-01-01T00:00:00Z", 200),
        ("2999-12-31T23:59:00Z", 200),
        ("9999-12-31T23:59:00Z", 400),
    ],
)
def test_a_schedule_answers_for_any_time_that_is_accepted(workspace, as_admin, primary, at, status):
    escalation = steps((30 * 24 * 60, on_call(primary)), repeat=9)
    add_rule(workspace, recipients=on_call(primary), escalation=escalation, window=OFFICE_HOURS)

    assert as_admin.post(f"{API}/explain", {"event": {"name": BREAKDOWN}, "at": at}).status_code == status


def test_the_timeline_keeps_rounds_apart_and_says_who_is_next(workspace, admin, primary, wait):
    add_rule(workspace, recipients=people(admin), escalation=steps((4, on_call(primary)), repeat=2))
    uid = post(workspace, BREAKDOWN).uid
    wait(minutes=9)
    rows = timeline_of(admin, Event.objects.get(uid=uid))

    assert [(f"{row.at:%H:%M}", row.note) for row in rows if "as an escalation" in row.text] == [
        ("20:04", "Rule “Breakdowns”"),
        ("20:08", "Rule “Breakdowns” · step 1 of round 2"),
    ]
    assert (f"{rows[-1].at:%H:%M}", rows[-1].note) == ("20:12", "step 1 of round 3 · to mara")


def test_each_phone_has_a_line_and_only_admins_see_an_outsiders_number(workspace, admin, member):
    gateway = add_gateway("json://127.0.0.1:9/sms/{address}", outsiders=True)
    for number in ("+4915100000001", "+4915100000002"):
        add_phone(member, gateway, number)
    recipients = people(admin, member) | {"from_event": ["driver", "helper"], "outsiders": True}
    add_rule(workspace, recipients=recipients, channels=["phone"])
    data = {"driver": "+49 151 00000009", "helper": "0151 00000008"}
    for_admin, for_member = (
        client_of(one).post(f"{API}/explain", {"uid": post(workspace, BREAKDOWN, data=data).uid})
        for one in (admin, member)
    )

    phones = [one for one in for_admin.json()["deliveries"] if one["channel"] == "phone"]
    assert sorted((one["recipient"], one["reason"] or one["outcome"]) for one in phones) == [
        ("+4915100000009", "sending"),
        ("ada", "no_contact"),
        ("mara", "sending"),
        ("mara", "sending"),
    ]
    assert [one["channel"] for one in for_member.json()["deliveries"]] == ["in-app", "phone", "phone"]
    assert "151" not in for_member.text.replace(for_member.json()["deliveries"][0]["event"], "")

    rule = {"name": "Tried", "event": BREAKDOWN, "channels": ["phone"]}
    rule["recipients"] = {"people": ["mara"], "from_event": ["driver"], "outsiders": True}
    report = client_of(admin).post(f"{API}/rules/backtest", {"rule": rule}).json()
    assert {one["person"]: one["notified"] for one in report["per_person"]} == {
        "mara": 2,
        "+4915100000009": 2,
    }
