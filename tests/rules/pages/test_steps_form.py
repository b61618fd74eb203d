"""An escalation's steps and schedules in the form, in the sentence and in the warnings."""

from datetime import timedelta

import pytest
from django.utils import timezone

from apps.rules.definitions import definition_of
from apps.rules.models import Rule
from apps.rules.sentences import sentence
from apps.rules.services import update_rule
from apps.rules.warnings import warnings_for
from tests.support.forms import form_at
from tests.support.pages import SETTINGS, visitor
from tests.support.people import add_member
from tests.support.rules import add_rule, people, steps
from tests.support.schedules import add_override, add_schedule, on_call, rotation


@pytest.fixture
def primary(workspace, admin, member):
    return add_schedule(workspace, rotation(admin, member))


@pytest.fixture
def pager(workspace, admin, member, primary):
    later = steps((5, people(member)), (10, on_call(primary)), (60, {"roles": ["owner"]}), repeat=2)
    return add_rule(workspace, recipients=on_call(primary), escalation=later)


@pytest.fixture
def tab(admin):
    return visitor(admin)


@pytest.fixture
def form(tab, pager):
    return form_at(tab, f"{SETTINGS}/rules/{pager.pk}", "name")


def stored():
    return definition_of(Rule.objects.get())


def test_the_sentence_names_each_step_with_its_time_and_the_repeat(pager):
    assert sentence(stored(), "Breakdown") == (
        "When Breakdown happens, tell whoever is on call for Primary in their inbox; "
        "if nobody acknowledges in 5 minutes, tell mara; "
        "10 minutes later, tell whoever is on call for Primary; "
        "1 hour later, tell the owners; then repeat these 3 steps twice."
    )


def test_saving_keeps_the_schedules_the_steps_and_the_repeat(tab, form):
    before = stored()
    assert form.filled(name="Pager").send(tab).status_code == 302
    assert stored() == before | {"name": "Pager"}


@pytest.mark.slow
def test_steps_are_added_and_removed_by_what_is_sent(tab, form):
    form.controls = [one for one in form.controls if not one.name.startswith("escalation_then_")]
    added = {"timeout_seconds": "2", "timeout_seconds_unit": "hours", "recipients_people": "ada"}
    form.filled(escalation_repeat="0", **{f"escalation_then_0_{key}": added[key] for key in added}).send(tab)
    assert sentence(stored()).endswith("in 5 minutes, tell mara; 2 hours later, tell ada.")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("field", "value", "marked"),
    [
        ("escalation_then_0_timeout_seconds", "0", None),
        ("escalation_then_1_recipients_people", "nobody", None),
        ("escalation_then_0_recipients_schedules", [], "escalation_then_0_recipients_people"),
        ("escalation_repeat", "10", None),
    ],
)
def test_a_refusal_marks_the_field_of_its_own_step(tab, form, field, value, marked):
    assert list(form.filled(**{field: value}).send(tab).context["form"].errors) == [marked or field]


@pytest.mark.slow
def test_a_test_that_cannot_be_sent_names_the_step(tab, form):
    form.action = f"{SETTINGS}/rules/test"
    assert "Step 3, People" in form.filled(escalation_then_1_recipients_people="nobody").send(tab).text


@pytest.mark.slow
def test_a_stale_form_keeps_newer_steps_and_does_not_mix_them_with_its_own(tab, form, admin, pager):
    update_rule(admin, pager, {"escalation": {"timeout_seconds": 60, "recipients": {"people": ["ada"]}}})
    newer = stored()["escalation"]

    assert "Nothing was saved" in form.filled(escalation_then_0_timeout_seconds="7").send(tab).text
    assert form.filled(name="Pager").send(tab).status_code == 302
    assert (stored()["name"], stored()["escalation"]) == ("Pager", newer)


def test_the_warnings_cover_each_step_and_all_the_people_of_a_schedule(workspace, admin, member, primary):
    bob, later = add_member(workspace, "bob"), timezone.now() + timedelta(days=90)
    add_override(primary, bob, later, later + timedelta(days=1))
    empty = add_schedule(workspace, rotation(add_member(workspace, "gone", active=False)), name="Empty")
    escalation = steps((5, people(member)), (5, {"schedules": [0]}), (5, on_call(empty)))
    rule = add_rule(workspace, channels=["push"], recipients=on_call(primary), escalation=escalation)
    assert warnings_for(workspace, rule) == [
        "ada, mara and bob have no device for push.",
        "Step 1: mara has no device for push.",
        "Step 2: One of the schedules has been deleted.",
        "Step 2: Nobody is left to tell. Add a recipient, or a team channel.",
        "Step 3: The schedule Empty has no active members.",
    ]
