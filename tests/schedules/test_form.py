from datetime import timedelta

import pytest
from django.utils import timezone
from django.utils.html import strip_tags

from apps.schedules.definitions import definition_of
from apps.schedules.models import PastVersion, Schedule
from apps.schedules.policy import fact_of
from apps.schedules.services import update_schedule
from tests.support.forms import form_at
from tests.support.pages import SETTINGS, visitor
from tests.support.people import add_member
from tests.support.schedules import add_schedule, rotation

pytestmark = [pytest.mark.usefixtures("clock"), pytest.mark.slow]

NEW = f"{SETTINGS}/schedules/new"


@pytest.fixture
def team(workspace):
    return [add_member(workspace, name) for name in ("ann", "bob", "cat")]


@pytest.fixture
def browser(admin):
    return visitor(admin)


def form_of(browser, schedule=None):
    return form_at(browser, f"{SETTINGS}/schedules/{schedule.pk}" if schedule else NEW, "name")


def with_rotation(form, add=None, **values):
    """Changes the first rotation. A person is added by choosing them in its list."""
    form = form.filled(**{f"rotation-0-{name}": value for name, value in values.items()})
    if add:
        [one for one in form.controls if one.name == "rotation-0-people"][-1].value = add
    return form


def preview_of(form, browser, schedule=None):
    form = form.filled()
    form.action = f"{SETTINGS}/schedules/preview?schedule={schedule.pk if schedule else ''}"
    return " ".join(strip_tags(form.send(browser).text).split())


@pytest.mark.parametrize(
    ("typed", "first_handover"),
    [
        ({}, "2027-01-11T09:00"),
        ({"day": "tue", "time": "19:00"}, "2027-01-12T19:00"),
        ({"day": "tue", "time": "19:01", "length": "2"}, "2027-01-05T19:01"),
        ({"length": "8", "unit": "hours"}, "2027-01-12T17:00"),
        ({"length": "3", "unit": "days", "time": "20:00"}, "2027-01-11T20:00"),
        ({"starts": "2027-02-01"}, "2027-02-01T09:00"),
    ],
)
def test_a_new_schedule_has_its_first_person_now_unless_a_start_is_chosen(
    browser, admin, team, typed, first_handover
):
    admin.time_zone = "Asia/Tokyo"
    admin.save()
    with_rotation(form_of(browser).filled(name="Primary"), add="bob", **typed).send(browser)
    schedule = Schedule.objects.get()
    assert (schedule.time_zone, schedule.rotations[0]["first_handover"]) == ("Asia/Tokyo", first_handover)
    assert fact_of(schedule).on_call(timezone.now()) == (None if "starts" in typed else team[1].pk)


def test_a_renamed_form_keeps_the_rotations_exactly_as_the_api_stored_them(workspace, browser, team):
    ann, bob, cat = team
    window = {"days": ["sun", "mon"], "start": "22:15", "end": "00:00"}
    rotations = [
        rotation(ann, bob, ann, cat, first_handover="1999-03-28T02:30", shift_hours=1.333, window=window),
        rotation(cat, first_handover="2031-05-07T23:59", shift_hours=336),
        rotation(bob, ann, shift_hours=8783.983333333334),
    ]
    schedule = add_schedule(workspace, *rotations, time_zone="Europe/Berlin")
    workspace.members.filter(person=cat).delete()
    assert "has left" in browser.get(f"{SETTINGS}/schedules/{schedule.pk}").text

    form_of(browser, schedule).filled(name="Renamed").send(browser)
    schedule.refresh_from_db()
    assert (schedule.name, schedule.rotations) == ("Renamed", rotations)
    assert not PastVersion.objects.exists()


@pytest.mark.parametrize("typed", [{"day": "wed"}, {"day": "tue"}, {"time": "17:00"}, {"unit": "days"}])
def test_another_day_time_or_length_leaves_the_running_shift_with_its_person(workspace, browser, team, typed):
    schedule = add_schedule(workspace, rotation(*team, first_handover="2026-12-28T09:00"))
    assert with_rotation(form_of(browser, schedule), **typed).send(browser).status_code == 302
    schedule.refresh_from_db()
    shifts = fact_of(schedule).shifts(timezone.now(), timezone.now() + timedelta(days=8))
    assert [one.person_id for one in shifts[:2]] == [team[2].pk, team[0].pk]


def test_the_preview_warns_when_one_more_person_moves_the_running_shift(workspace, browser, team):
    schedule = add_schedule(workspace, rotation(*team[:2], first_handover="2026-12-28T09:00"))
    form = form_of(browser, schedule)
    assert "Saving changes" not in preview_of(form, browser, schedule)
    moved = preview_of(with_rotation(form, add="cat"), browser, schedule)
    assert "Saving changes who is on call right now, from ann to cat." in moved
    assert Schedule.objects.get().rotations == schedule.rotations


def test_an_old_form_keeps_newer_rotations_and_does_not_replace_them_unasked(workspace, browser, admin, team):
    schedule = add_schedule(workspace, rotation(*team))
    form = form_of(browser, schedule)
    newer = [{"people": [name], "first_handover": "2027-01-01T08:00"} for name in ("cat", "bob")]
    update_schedule(admin, schedule, {"rotations": newer})
    assert "“Rotations” was changed" in with_rotation(form, time="10:00").send(browser).text
    form.filled(name="Renamed").send(browser)
    saved = definition_of(Schedule.objects.get(name="Renamed"))
    assert [one["people"] for one in saved["rotations"]] == [["cat"], ["bob"]]


def test_bad_input_is_marked_on_its_field_and_breaks_no_preview(browser, team):
    form = form_of(browser).filled(name="Primary")
    for field, typed in [
        ("people", {"add": None}),
        ("people", {"add": "nobody"}),
        ("people", {"add": "a\0"}),
        ("length", {"length": "0.5", "unit": "hours"}),
        ("length", {"length": "1e308"}),
        ("length", {"length": "1.0101", "unit": "hours"}),
        ("starts", {"starts": "9999-12-31"}),
        ("time", {"time": ""}),
        ("days", {"window": True, "days": []}),
    ]:
        wrong = with_rotation(form, **{"add": "ann", **typed})
        assert f'id="id_rotation-0-{field}_error"' in wrong.send(browser).text, typed
        assert "ann is on call" not in preview_of(wrong, browser)
    assert not Schedule.objects.exists()
